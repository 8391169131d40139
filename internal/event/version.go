package event

import (
	"encoding/hex"
	"io"
	"os"
	"runtime/debug"
	"sync"

	"github.com/zeebo/xxh3"
)

const module = "github.com/farmrun/farmrun"

// release is set by the linker in packaged builds.
var release string

// Version returns farmrun's version, or "devel" in a build from a checkout.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}

// ProgramDigest returns a hash of the running program, or "" if it cannot be read. SHA-256 would
// add half a second to each launch on processors that have no instruction for it.
var ProgramDigest = sync.OnceValue(func() string {
	file, err := os.Open("/proc/self/exe")
	if err != nil {
		path, _ := os.Executable()
		file, err = os.Open(path)
	}
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := xxh3.New128()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
})
