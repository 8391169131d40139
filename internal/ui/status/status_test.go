package status

import (
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/store"
)

func TestTimeLeftComesFromTheLiveRateOrTheLastRunsAverage(t *testing.T) {
	run := store.Run{Number: 3, Host: "n1", Workers: 4, Job: "77", Progress: store.Progress{Ran: 100, Seconds: 50, Rate: 10}}
	stopped := run
	stopped.Ended, stopped.Outcome = time.Now(), "stopped"
	for _, c := range []struct {
		running bool
		run     store.Run
		want    []string
	}{
		{true, run, []string{": running on n1 with 4 workers in job 77", "10.0/s, at which the rest takes 1m0s"}},
		{false, run, []string{"not running; run 3", ": killed\n", "2.0/s, at which the rest takes 5m0s"}},
		{false, stopped, []string{": stopped\n"}},
	} {
		s := Status{Total: 600, Running: c.running}
		s.addRun(&c.run)
		for _, want := range c.want {
			if !strings.Contains(s.String(), want) {
				t.Errorf("no %q in:\n%s", want, &s)
			}
		}
	}
}
