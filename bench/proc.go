package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// A member is one process of a job.
type member struct {
	pid  int
	rank string // of the process or its parent; "" outside the ranks
	role string
}

// members lists a process and all below it.
func members(root int) []member {
	all := []member{{pid: root, role: "farmrun"}}
	rankOf := map[int]string{}
	for _, p := range testbed.Descendants(root) {
		m := member{pid: p.PID, rank: cmp.Or(rankOf[p.Parent], p.Getenv("OMPI_COMM_WORLD_RANK"), p.Getenv("PMI_RANK"))}
		switch {
		case rankOf[p.Parent] != "":
			m.role = "task process"
		case m.rank == "0":
			m.role = "master"
		case m.rank != "":
			m.role = "worker"
		default:
			m.role = filepath.Base(p.Args()[0])
		}
		rankOf[p.PID] = m.rank
		all = append(all, m)
	}
	return all
}

// A peak is the most resident memory that any one process has had.
type peak struct {
	mb   float64 // of 10^6 bytes
	role string
}

func (p peak) String() string { return fmt.Sprintf("%.0f MB (%s)", p.mb, p.role) }

// within is false too if no process was ever seen.
func (p peak) within(mb float64) bool { return p.mb > 0 && p.mb <= mb }

// watchPeak polls VmHWM, which is gone once a process has ended. The figure from wait4 will
// not do: it counts the memory of the parent that the process was forked from.
func watchPeak(ctx context.Context, root int) (most peak) {
	var job []member
	for polls := 0; ; polls++ {
		if polls%5 == 0 {
			job = members(root)
		}
		for _, m := range job {
			if mb := highWater(m.pid); mb > most.mb {
				most = peak{mb, m.role}
			}
		}
		if !pause(ctx, 20*time.Millisecond) {
			return most
		}
	}
}

// highWater returns 0 for a process that has ended.
func highWater(pid int) (mb float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	number, _, _ := strings.Cut(rest, "kB")
	kib, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return kib * 1024 / 1e6
}

// cpuByRank returns the CPU seconds so far of each rank, with its task processes.
func cpuByRank(root int) map[string]float64 {
	const userTime, systemTime, ticksPerSecond = 11, 12, 100 // fields count from after the name
	used := map[string]float64{}
	for _, m := range members(root) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.pid))
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if m.rank == "" || len(fields) <= systemTime {
			continue
		}
		for _, field := range fields[userTime : systemTime+1] {
			ticks, _ := strconv.ParseFloat(field, 64)
			used[m.rank] += ticks / ticksPerSecond
		}
	}
	return used
}

// pause waits, and reports whether ctx lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
