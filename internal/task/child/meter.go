package child

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
)

// Samples are a quarter of the program's age apart, within these limits.
const (
	shortestInterval = 5 * time.Millisecond
	longestInterval  = 5 * time.Second
)

// A Meter measures a program as /usr/bin/time does: the peak memory of its largest process, and
// the CPU time of all. The kernel's account at the program's end has two faults, which samples
// from /proc make up for. It lacks the processes that nobody waited for, as after a kill. And its
// peak starts at that of the parent, whose memory a child has until it calls exec.
type Meter struct {
	pid     int
	started time.Time

	mu      sync.Mutex
	timer   *time.Timer // nil once it is stopped
	sampled store.Usage
}

// StartMeter starts to measure a child. The caller must call Stop.
func StartMeter(pid int) *Meter {
	m := &Meter{pid: pid, started: time.Now()}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer = time.AfterFunc(shortestInterval, m.Sample)
	return m
}

// Sample looks at the program and its descendants. Call it before they are killed.
func (m *Meter) Sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timer == nil {
		return
	}
	now := sampleTree(strconv.Itoa(m.pid))
	m.sampled = store.Usage{Memory: max(m.sampled.Memory, now.Memory), CPUSeconds: max(m.sampled.CPUSeconds, now.CPUSeconds)}
	m.timer.Reset(min(max(time.Since(m.started)/4, shortestInterval), longestInterval))
}

// Stop takes the account that came with the program's status.
func (m *Meter) Stop(account *syscall.Rusage) store.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer.Stop()
	m.timer = nil
	peak := account.Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	switch {
	case !mayBeInherited(peak):
	case m.sampled.Known():
		peak = m.sampled.Memory
	default: // it ended before the first sample
		const mappedByFault = 64 << 10
		peak = min(peak, (account.Minflt+account.Majflt)*mappedByFault)
	}
	cpu := time.Duration(account.Utime.Nano() + account.Stime.Nano())
	return store.Usage{Memory: max(peak, m.sampled.Memory), CPUSeconds: max(float64(cpu)/1e9, m.sampled.CPUSeconds)}
}

// ownPeak is this process's, as last read. It seldom falls, which saves most readings.
var ownPeak atomic.Int64

// ForgetPeak frees what this process no longer needs, and has the kernel start its peak anew. That
// keeps low the peak which children inherit, and below which a Meter has only its samples.
func ForgetPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // failing that, the peak stays
	ownPeak.Store(0)
}

func mayBeInherited(peak int64) bool {
	const slack = 1 << 20 // the kernel counts pages loosely
	if peak > ownPeak.Load()+slack {
		ownPeak.Store(peakOf("self"))
	}
	return peak <= ownPeak.Load()+slack
}

func peakOf(pid string) int64 {
	kib, _ := strconv.ParseInt(strings.TrimSuffix(file.ProcessStatus(pid, "VmHWM"), " kB"), 10, 64) // 0 once it has ended
	return kib << 10
}

// sampleTree reads a parent before its children, so that one which ends meanwhile is not counted twice.
func sampleTree(pid string) store.Usage {
	const ticksPerSecond = 100
	dir := "/proc/" + pid
	stat, _ := os.ReadFile(dir + "/stat")
	fields := statFields(stat)
	if len(fields) < 15 {
		return store.Usage{}
	}
	ticks := 0
	for _, field := range fields[11:15] { // user and system, its own and of the children that it has waited for
		n, _ := strconv.Atoi(string(field))
		ticks += n
	}
	usage := store.Usage{Memory: peakOf(pid), CPUSeconds: float64(ticks) / ticksPerSecond}
	threads, _ := os.ReadDir(dir + "/task")
	for _, thread := range threads {
		children, _ := os.ReadFile(filepath.Join(dir, "task", thread.Name(), "children"))
		for child := range strings.FieldsSeq(string(children)) {
			usage.Add(sampleTree(child))
		}
	}
	return usage
}

// statFields splits what follows the program's name in /proc/PID/stat.
func statFields(stat []byte) [][]byte { return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) }
