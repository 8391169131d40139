// Package sinktest checks that a sink keeps the promises of package sink, through restarts,
// redelivery and real kills. It needs no store and no MPI.
//
//	func TestMySink(t *testing.T) {
//		sinktest.Run(t, sinktest.Suite{
//			Open:    open,
//			Options: map[string]any{"path": "out.txt"},
//			Held: func(spec sink.Spec) ([]int, error) {
//				return readNumbers(spec.Path("out.txt"))
//			},
//		})
//	}
//
// Each result that the suite delivers has a number of its own, from 1, in the integer result
// field "n". Beside it are the parameters "i" (an integer) and "label" (text with quotes,
// commas and line ends), the result fields "x" (a float) and "note" (text or null), and in
// one test a later field "extra".
package sinktest

import (
	"cmp"
	"context"
	"testing"

	"github.com/farmrun/farmrun/sink"
)

// A Suite describes the sink under test.
type Suite struct {
	// Open opens the sink. Each test gives it a fresh folder and a new campaign name.
	Open sink.Opener
	// Options are the sink's entry in the config, without "type". They must suit json.Marshal.
	Options map[string]any
	// Field renames the result field "n", for a sink that wants a certain one.
	Field string
	// Held reads what the closed sink has saved, without its help. It returns each
	// result's number as often as the sink holds it, in any order.
	Held func(spec sink.Spec) ([]int, error)
}

// Run runs the suite as subtests of t. A [sink.Resumer] must hold each result exactly once,
// and any other sink at least once.
//
// To kill the sink, Run starts the test binary again, so the calling test runs several times
// up to its call of Run. Those runs use the Options of the first, and are killed before
// their cleanups.
func Run(t *testing.T, s Suite) {
	t.Helper()
	if s.Open == nil || s.Held == nil {
		t.Fatal("sinktest: the Suite needs both Open and Held")
	}
	s.Field = cmp.Or(s.Field, "n")
	for _, test := range []struct {
		name string
		run  func(*trial)
	}{
		{"BatchesOfAnySize", batchesOfAnySize},
		{"LaterRunsKeepEarlierResults", laterRuns},
		{"Redelivery", redelivery},
		{"CancelledWrite", cancelledWrite},
		{"GapsInTheSequence", gaps},
		{"NewColumn", newColumn},
		{"TwoTables", twoTables},
		{"Kills", kills},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newTrial(t, s)) })
	}
}

func batchesOfAnySize(t *trial) {
	r := t.open()
	for _, last := range []int{1, 2, 9, 1200} {
		r.deliver(last)
	}
	r.close()
	t.check(1200)
}

func laterRuns(t *trial) {
	for _, last := range []int{0, 10, 10, 25} {
		r := t.open()
		r.deliver(last)
		r.close()
	}
	t.check(25)
}

// redelivery is a run that lost its note of how far the sink had come.
func redelivery(t *trial) {
	r := t.open()
	r.deliver(10)
	r.deliver(20)
	r.close()
	t.cursor = 5
	r = t.open()
	r.deliver(15)
	r.deliver(30)
	r.close()
	t.check(30)
}

// cancelledWrite lets the sink refuse a batch. If it returns nil, it must have taken it.
func cancelledWrite(t *trial) {
	r := t.open()
	r.deliver(5)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = r.write(ctx, 10) // either outcome is right
	r.deliver(15)
	r.close()
	t.check(15)
}

// gaps are what farmrun forget leaves. A sink that counts results in place of noting their
// numbers fails here.
func gaps(t *trial) {
	t.stride = 3
	laterRuns(t)
}

func newColumn(t *trial) {
	r := t.open()
	r.deliver(10)
	t.addColumn(11)
	r.deliver(20)
	r.close()
	t.check(20)
}

// twoTables is a driver whose functions take turns.
func twoTables(t *trial) {
	t.addTable()
	laterRuns(t)
}
