package campaign

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

// Each task runs under /usr/bin/time, so that both measure the same process, however busy the machine is.
func TestMemoryAndCPUSecondsAgreeWithTime(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := e2e.New(t, "", `command: /usr/bin/time -q -f '%M %U %S' -o {mib}.time dd if=/dev/zero of={to} bs={mib}M count=3
table: [{mib: 100, to: /dev/null}, {mib: 60, to: /dev/full}]
retries: 0`)
		c.Store = store
		c.Run("-np", "2").Expect(1)
		for table, mib := range map[string]int{e2e.Results: 100, e2e.Failures: 60} {
			var kib, user, system float64
			if _, err := fmt.Sscan(c.Read(fmt.Sprint(mib, ".time")), &kib, &user, &system); err != nil {
				t.Fatal(err)
			}
			if got := c.Number("SELECT _memory FROM " + table); math.Abs(got/1024/kib-1) > 0.02 { // the kernel counts pages loosely
				t.Errorf("%s._memory is %v, and time says %v KiB", table, got, kib)
			}
			// time cuts each figure to hundredths, and leaves out its own start.
			if got := c.Number("SELECT _cpu_seconds FROM " + table); got < user+system || math.Abs(got-user-system) > 0.05 {
				t.Errorf("%s._cpu_seconds is %v, and time says %v and %v", table, got, user, system)
			}
		}
		header := func(args ...string) string {
			line, _, _ := strings.Cut(c.Do("export", args...).Expect(0).Stdout(), "\n")
			return line
		}
		expect(t, "the plain export", header(), "mib,to,stdout")
		_, last, _ := strings.Cut(header("--meta"), "_started")
		expect(t, "the last of the bookkeeping", last, ",_seconds,_memory,_cpu_seconds")
		c.Do("forget", "--where", "_memory > 80000000", "--yes").Expect(0)
		expectRows(t, c, "SELECT (SELECT count(*) FROM sweep), count(*) FROM sweep_failures", "0|1")
	})
}

func TestFourSlotsShareAGPU(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: barrier\nparams: {of: 8}\nrepeat: 8\nslots: 4\ngpus: 0.25")
	c.Env = []string{"CUDA_VISIBLE_DEVICES=4,5"}
	c.Run("-np", "4").Expect(2, "gpus: 0.25 for each of the 12 slots .* makes 3, but the job has 2")
	c.Run("-np", "3").Expect(0)
	expectRows(t, c, "SELECT gpus, count(*) FROM sweep GROUP BY gpus ORDER BY gpus", "4|4", "5|4")
	if _, err := c.TryQuery("SELECT _memory FROM sweep"); err == nil {
		t.Error("a Go function has the column _memory")
	}
}
