package file

import (
	"iter"
	"os"
	"strconv"
	"strings"
)

// OfEachProcess yields the id of each process on this host, with the content of its file of
// that name in /proc. It skips the files that it cannot read, and yields none without a /proc.
func OfEachProcess(name string) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			content, err := os.ReadFile("/proc/" + entry.Name() + "/" + name)
			if err == nil && !yield(pid, content) {
				return
			}
		}
	}
}

// Executable returns this very program, even if its file has since been rebuilt.
func Executable() string {
	const self = "/proc/self/exe"
	path, _ := os.Executable()
	running, err := os.Stat(self)
	if named, _ := os.Stat(path); err != nil || os.SameFile(running, named) {
		return path // which, unlike self, gives the process its name in ps
	}
	return self
}

// ProcessStatus returns one field of what Linux tells of a process, or "". The process is an id, or a name such as self.
func ProcessStatus(process, field string) string {
	status, _ := os.ReadFile("/proc/" + process + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	text, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(text)
}
