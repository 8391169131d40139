package campaign

import (
	"maps"
	"math"
	"slices"
)

const (
	// mostSpans bounds a lease, and the tasks that are set aside for a run which has their inputs.
	// The leases are rewritten whole at each change.
	mostSpans = 2048
)

// leases say which joined run has which tasks. They have no clock or I/O. A position that lacks a row is in
// exactly one of Fresh, Open and Held, unless a run found it unready and Open was full. Only a run that
// holds a position stores it.
type leases struct {
	// Fresh has never been leased. It may have rows from before the group, which every member knows of.
	Fresh spans `json:"fresh"`
	// Open is to run, with or without a failure in the store.
	Open spans `json:"open"`
	// Held may still list what its run has stored.
	Held map[int64]spans `json:"held"`
	// Leaving lists the runs that are stopping, and so may leave tasks.
	Leaving []int64 `json:"leaving"`

	Feeder  int64            `json:"feeder"`  // the run that feeds the sinks, or 0
	Cursors map[string]int64 `json:"cursors"` // of those sinks that keep none; they outlast the group
}

// A taker is a run that takes tasks, with those that it cannot.
type taker struct {
	run     int64
	stored  spans // when it joined
	unready spans // as it lacks their inputs
	neither spans // the two together
}

// takeOpen leases up to n of the open tasks.
func (l *leases) takeOpen(t *taker, n int64) spans {
	taken := head(l.Open.without(t.unready), n)
	l.Open = l.Open.minus(taken)
	l.hold(t.run, taken)
	return taken
}

// takeFresh leases up to n fresh tasks, from a position on. Those that it passes are stored, or become open.
func (l *leases) takeFresh(t *taker, from, n int64) spans {
	if n <= 0 {
		return nil
	}
	ahead := l.Fresh.minus(spans{{-1, from}})
	taken, end := head(ahead.without(t.neither), n), int64(math.MaxInt64)
	if taken.size() == n || len(taken) == mostSpans {
		end = taken[len(taken)-1].to
	}
	passed := ahead.minus(spans{{end, math.MaxInt64}})
	l.Fresh = l.Fresh.minus(passed)
	l.hold(t.run, taken)
	if len(t.unready) > 0 && len(l.Open) < mostSpans {
		l.Open = l.Open.plus(head(passed.minus(taken).without(t.stored), math.MaxInt64))
	}
	return taken
}

// takeSample leases up to n fresh tasks from all over the sweep.
func (l *leases) takeSample(t *taker, n int64) (taken spans) {
	if len(l.Fresh) == 0 {
		return nil
	}
	first, size := l.Fresh[0].from, l.Fresh[len(l.Fresh)-1].to-l.Fresh[0].from
	for i := range n {
		taken = append(taken, l.takeFresh(t, first+sampleIndex(i, n, size), 1)...)
	}
	return taken
}

func (l *leases) hold(run int64, tasks spans) {
	if len(tasks) > 0 {
		l.Held[run] = l.Held[run].plus(tasks)
	}
}

// release ends the lease of some of a run's tasks, and opens those again that are not stored.
func (l *leases) release(run int64, stored, unstored spans) {
	held := l.Held[run].minus(stored)
	l.Held[run] = held.minus(unstored)
	l.Open = l.Open.plus(held.minus(l.Held[run]))
	if len(l.Held[run]) == 0 {
		delete(l.Held, run)
	}
}

// reopen adds tasks that have failed, unless a run has them already.
func (l *leases) reopen(failed spans) {
	for _, run := range slices.Sorted(maps.Keys(l.Held)) {
		failed = failed.minus(l.Held[run])
	}
	l.Open = l.Open.plus(failed)
}

// fairShare cuts a lease of n tasks down to half of one run's part of what is left, so that all end together.
func (l *leases) fairShare(t *taker, n int64, runs int) int64 {
	parts, left := 2*int64(runs), l.Open.size()
	for s := range l.Fresh.without(t.neither) {
		left += s.to - s.from
		if left/parts >= n {
			break
		}
	}
	return min(n, left/parts)
}
