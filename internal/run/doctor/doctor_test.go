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
					if trials.Add(1); slices.Contains(tried, a) && slices.Contains(tried, b) {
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

// runTraffic plays a rank for each host name, and returns rank 0's notes.
func runTraffic(t *testing.T, hosts ...string) (notes []note) {
	bells := make([]*clock.Waker, len(hosts))
	for i := range bells {
		var err error
		if bells[i], err = clock.NewWaker(); err != nil {
			t.Fatal(err)
		}
		defer bells[i].Close()
	}
	errs := make(chan error)
	for rank, wire := range transport.Local(bells) {
		go func() {
			errs <- newTraffic(transport.New(wire), hosts[rank], func(string) {}).run(func(n note) {
				if rank == 0 {
					notes = append(notes, n)
				}
			})
		}()
	}
	for range hosts {
		if err := <-errs; err != nil {
			t.Fatal(err)
		}
	}
	return notes
}

func TestEveryPairOfHostsIsTimedBothWays(t *testing.T) {
	notes := runTraffic(t, "a", "a", "b", "c", "b", "d", "e")
	for _, s := range []stage{stageSmall, stageLarge} {
		links, pairs := notes[s-stageGreet].Links, map[string]bool{}
		for _, l := range links {
			pairs[l.From+l.To] = true
		}
		if len(links) != 20 || len(pairs) != 20 {
			t.Errorf("%s: timed %v", s, links)
		}
	}
	for s, want := range map[stage]int{stageBurst: 6000, stageBroadcast: 6, stageAllToAll: 42} {
		if got := notes[s-stageGreet].Messages; got != want {
			t.Errorf("%s: %d messages, want %d", s, got, want)
		}
	}
}

func TestDamagedMessageNamesItsHost(t *testing.T) {
	p := post{hosts: []string{"a", "b"}, arrived: map[int][][]byte{}}
	for i := range noise(40) {
		message := noise(40)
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
	d.judgeLinks("large", links)
	if len(d.faults) != 0 || len(d.warnings) != 1 || !strings.Contains(out.String(), "between b and c: 100.0 MB/s") {
		t.Error(out.String())
	}
}

func FuzzWhatRanksPrint(f *testing.F) {
	f.Add(`[1,0]<stdout>:` + mark + `{"Stage":2,"Binding":{"Own":"0-3,8"}}`)
	f.Add(mark + `{"Stage":99}`)
	f.Fuzz(func(t *testing.T, line string) {
		if n, ok := parseNote([]byte(line)); ok {
			new(job).take(n)
		}
		if cores := coreSet(line); len(cores) > 1<<16+1 {
			t.Errorf("%d cores", len(cores))
		}
	})
}
