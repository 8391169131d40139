package membership

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const s = time.Second

func expect(t *testing.T, got []Effect, want ...Effect) {
	t.Helper()
	got = slices.DeleteFunc(got, func(e Effect) bool { return e.Kind == Heartbeat })
	if len(got)+len(want) > 0 && !cmp.Equal(got, want) {
		t.Fatalf("the effects are %v, want %v", got, want)
	}
}

// working returns a membership with one worker on each of the hosts.
func working(t *testing.T, hosts ...string) *Membership {
	m := New(Config{Ranks: len(hosts) + 1, Heartbeat: 2 * s, Silence: 30 * s})
	for i, host := range hosts {
		m.Hello(i+1, host)
	}
	m.Arrange("master", 0)
	for i := range hosts {
		expect(t, m.Ready(i+1), Effect{Join, []int{i + 1}})
	}
	return m
}

func TestSilentWorkerIsLostOnceAndJoinsAgainOnlyAfterAReset(t *testing.T) {
	m := working(t, "a", "b")
	m.Heard(2, 29*s)
	expect(t, m.Step(30*s))
	expect(t, m.Step(31*s), Effect{Lose, []int{1}})
	expect(t, m.Step(32*s))
	expect(t, m.Ready(1))
	expect(t, m.Heard(1, 40*s), Effect{Reset, []int{1}})
	expect(t, m.Heard(1, 41*s))
	expect(t, m.Ready(1), Effect{Join, []int{1}})
	expect(t, m.Ready(1))
}

func TestStoppingRunTakesNoWorkerBack(t *testing.T) {
	m := working(t, "a")
	expect(t, m.Step(31*s), Effect{Lose, []int{1}}, Effect{Kind: NoneLeft})
	m.Drain()
	expect(t, m.Heard(1, 40*s))
}

func TestUnfitWorkerHearsHeartbeatsAndNeverJoins(t *testing.T) {
	m := working(t, "a", "b")
	m.Fault(1)
	m.Heard(2, 29*s)
	if got, want := m.Step(31*s), []Effect{{Heartbeat, []int{1, 2}}}; !cmp.Equal(got, want) {
		t.Errorf("the effects are %v, want %v", got, want)
	}
	expect(t, m.Heard(1, 32*s))
	expect(t, m.Ready(1))
}

func TestRankThatNeverReportsIsNobodysRelay(t *testing.T) {
	for absent, relays := range map[bool]bool{true: false, false: true} {
		m := New(Config{Ranks: 8, Heartbeat: 2 * s, Silence: 30 * s})
		for rank := 2; rank < 8; rank++ {
			m.Heard(rank, 20*s)
			m.Hello(rank, []string{"a", "b"}[rank%2])
		}
		if absent {
			expect(t, m.Step(31*s), Effect{Absent, []int{1}})
		} else {
			m.Hello(1, "a")
		}
		layout := m.Arrange("b", 2)
		if layout.Tree.RelayCount() > 0 != relays || !slices.Equal(layout.Hosts, []string{"a", "b"}) || layout.HostOf[0] != 1 || layout.HostOf[7] != 1 {
			t.Errorf("with rank 1 absent=%v: %d relays in %+v", absent, layout.Tree.RelayCount(), layout)
		}
	}
}
