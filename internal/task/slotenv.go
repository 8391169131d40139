package task

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// SlotEnv returns a copy of env for slot index (from 0) of the slotsOnHost that all of this
// host's ranks have together. The slot sees gpus GPUs that no other slot sees; with 0, the
// job's GPU variables stay as they are.
func SlotEnv(env []string, index, slotsOnHost, cpus, gpus int) ([]string, error) {
	return host{cores: runtime.NumCPU(), root: os.DirFS("/")}.slotEnv(env, index, slotsOnHost, cpus, gpus)
}

type host struct {
	cores int
	root  fs.FS
}

func (h host) slotEnv(env []string, index, slotsOnHost, cpus, gpus int) ([]string, error) {
	if index < 0 || index >= slotsOnHost {
		return nil, fmt.Errorf("there is no slot %d among the %d of this host", index, slotsOnHost)
	}
	env = slices.Clone(env)
	if cpus <= 1 {
		cpus = max(1, h.cores/slotsOnHost)
	}
	for _, name := range []string{"OMP_NUM_THREADS", "GOMAXPROCS"} {
		if text, _ := lookUp(env, name); text == "" {
			env = set(env, name, strconv.Itoa(cpus))
		}
	}
	if gpus <= 0 {
		return env, nil
	}
	given := h.gpus(env)
	if gpus > len(given.devices)/slotsOnHost {
		return nil, fmt.Errorf("gpus: %d for each of this host's %d slots makes %d, but the job has %d here (%s); "+
			"lower -np, slots or gpus, or ask for more GPUs", gpus, slotsOnHost, gpus*slotsOnHost, len(given.devices), given.source)
	}
	return given.narrow(env, index*gpus, (index+1)*gpus), nil
}

func lookUp(env []string, name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if text, ok := strings.CutPrefix(entry, name+"="); ok {
			return text, true
		}
	}
	return "", false
}

func set(env []string, name, text string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(env, name+"="+text)
}
