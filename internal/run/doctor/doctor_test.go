package doctor

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/transport"
)

func TestAnyBadHostOrPairIsFoundInFewTrials(t *testing.T) {
	for _, n := range []int{2, 3, 4, 5, 7, 9, 33} {
		var hosts []string
		for i := range n {
			hosts = append(hosts, fmt.Sprint("n", i))
		}
		for i, a := range hosts {
			for _, b := range hosts[i:] {
				bad := slices.Compact([]string{a, b})
				var trials atomic.Int32
				found := isolate(hosts, len(bad), func(tried []string) *job {
					trials.Add(1)
					if slices.Contains(tried, a) && slices.Contains(tried, b) {
						return new(job)
					}
					return nil
				})
				if len(found) != 1 || !slices.Equal(found[0].hosts, bad) || trials.Load() > 36 {
					t.Fatalf("%v of %d hosts: found %v in %d trials", bad, n, found, trials.Load())
				}
			}
		}
	}
}

// runTraffic runs a rank for each host name, and returns rank 0's reports.
func runTraffic(t *testing.T, hosts ...string) (reports []report) {
	wakers := make([]*clock.Waker, len(hosts))
	for i := range wakers {
		waker, err := clock.NewWaker()
		if err != nil {
			t.Fatal(err)
		}
		defer waker.Close()
		wakers[i] = waker
	}
	errs := make(chan error)
	for rank, transportLink := range transport.Local(wakers) {
		go func() {
			errs <- newTraffic(transport.New(transportLink), hosts[rank], func(string) {}).run(func(r report) {
				if rank == 0 {
					reports = append(reports, r)
				}
			})
		}()
	}
	for range hosts {
		if err := <-errs; err != nil {
			t.Fatal(err)
		}
	}
	return reports
}

func TestEveryPairOfHostsIsTimedBothWays(t *testing.T) {
	reports := runTraffic(t, "a", "a", "b", "c", "b", "d", "e")
	for _, s := range []phase{phaseSmall, phaseLarge} {
		links, pairs := reports[s-phaseGreet].Links, map[string]bool{}
		for _, l := range links {
			pairs[l.From+l.To] = true
		}
		if len(links) != 20 || len(pairs) != 20 {
			t.Errorf("%s: timed %v", s, links)
		}
	}
	for s, want := range map[phase]int{phaseBurst: 6000, phaseBroadcast: 6, phaseAllToAll: 42} {
		if got := reports[s-phaseGreet].Messages; got != want {
			t.Errorf("%s: %d messages, want %d", s, got, want)
		}
	}
}

func TestDamagedMessageNamesItsHost(t *testing.T) {
	p := messenger{hosts: []string{"a", "b"}, arrived: map[int][][]byte{}}
	for i := range randomMessage(40) {
		message := randomMessage(40)
		message[i] ^= 1
		if err := p.Handle(1, message); err == nil || !strings.Contains(err.Error(), "from b arrived damaged") {
			t.Errorf("byte %d: %v", i, err)
		}
	}
}

func TestLinkFarBehindTheOthersGetsAWarning(t *testing.T) {
	var out strings.Builder
	d := &doctor{findings: findings{out: &out}}
	var links []link
	for pair, ms := range map[string]time.Duration{"ab": 1, "ba": 1, "ac": 1, "ca": 2, "bc": 19, "cb": 20} {
		links = append(links, link{pair[:1], pair[1:], 2e6, ms * time.Millisecond})
	}
	d.assessLinks("large", links)
	if len(d.faults) != 0 || len(d.warnings) != 1 || !strings.Contains(out.String(), "between b and c: 100.0 MB/s") {
		t.Error(out.String())
	}
}

func FuzzWhatRanksPrint(f *testing.F) {
	f.Add(`[1,0]<stdout>:` + mark + `{"Phase":2,"Binding":{"Own":"0-3,8"}}`)
	f.Add(mark + `{"Phase":99}`)
	f.Fuzz(func(t *testing.T, line string) {
		if r, ok := parseReport([]byte(line)); ok {
			new(job).add(r)
		}
		if cores := coreSet(line); len(cores) > 1<<16+1 {
			t.Errorf("%d cores", len(cores))
		}
	})
}
