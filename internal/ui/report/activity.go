package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

const (
	mostRuns     = 100
	mostLanes    = 32
	timeBins     = 120
	durationBins = 36
	// tick is the precision of _started, and stands for any shorter time on a log scale.
	tick = 1e-6
)

// activity is when the tasks ran. Its clock lays the runs end to end, so that days in a batch
// queue do not squeeze them out of sight.
type activity struct {
	spans             []span
	olderRuns         int // left out
	byRun             map[int64]*span
	seconds           float64
	tasks             int64
	computing         float64
	shortest, longest float64
	firstRank, ranks  int

	finished  []float64   // tasks, by bin of time
	busy      [][]float64 // task-seconds, by lane and bin of time
	durations []float64   // tasks, by bin of durationRange
}

// A span is the tasks of one run.
type span struct {
	run            int64
	start, seconds float64 // from its first task's start, since 1970, to its last one's end
	offset         float64 // its start on the activity's clock
	tasks          int64
	computing      float64
	ranks          int

	end                 float64 // since 1970
	shortest, longest   float64
	firstRank, lastRank int
}

// eachFinished calls each with the timing of every result and failure, also outside the sweep.
func eachFinished(ctx context.Context, s status.Source, each func(*store.Row)) error {
	for _, failures := range []bool{false, true} {
		q := store.Query{Failures: failures, Outside: true, AnyOrder: true, NoMeta: true, NoCells: true, Timing: true}
		err := status.EachRow(ctx, s, q, func(_ *store.Table, r *store.Row) error {
			each(r)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readActivity returns nil while no task has finished.
func readActivity(ctx context.Context, s status.Source) (*activity, error) {
	a := new(activity)
	if err := a.readSpans(ctx, s); err != nil || len(a.spans) == 0 {
		return nil, err
	}
	a.finished, a.durations = make([]float64, timeBins), make([]float64, durationBins)
	for range (a.ranks-1)/a.laneRanks() + 1 {
		a.busy = append(a.busy, make([]float64, timeBins))
	}
	low, high := a.durationRange()
	return a, eachFinished(ctx, s, func(r *store.Row) {
		start, known := a.startOf(r)
		lane := (int(r.Rank) - a.firstRank) / a.laneRanks()
		if !known || lane < 0 || lane >= len(a.busy) || start+r.Seconds > a.seconds*(1+1.0/timeBins) {
			return // stored since the spans were read
		}
		a.addToTimeline(a.busy[lane], start, r.Seconds)
		a.durations[bin((math.Log10(max(tick, r.Seconds))-low)/(high-low), durationBins)]++
	})
}

// bin numbers n equal parts of the range from 0 to 1. What lies outside gets the nearest.
func bin(x float64, n int) int { return max(0, min(int(x*float64(n)), n-1)) }

func (a *activity) readSpans(ctx context.Context, s status.Source) error {
	spans := map[int64]*span{}
	err := eachFinished(ctx, s, func(r *store.Row) {
		start, rank, sp := float64(r.Started)/1e6, int(r.Rank), spans[r.Run]
		if sp == nil {
			sp = &span{run: r.Run, start: start, shortest: r.Seconds, firstRank: rank}
			spans[r.Run] = sp
		}
		sp.start, sp.end = min(sp.start, start), max(sp.end, start+r.Seconds)
		sp.shortest, sp.longest = min(sp.shortest, r.Seconds), max(sp.longest, r.Seconds)
		sp.firstRank, sp.lastRank = min(sp.firstRank, rank), max(sp.lastRank, rank)
		sp.tasks++
		sp.computing += r.Seconds
	})
	a.shortest, a.firstRank, a.byRun = math.Inf(1), math.MaxInt32, map[int64]*span{}
	a.olderRuns = max(0, len(spans)-mostRuns)
	lastRank := 0
	for _, run := range slices.Sorted(maps.Keys(spans))[a.olderRuns:] {
		sp := spans[run]
		sp.seconds, sp.offset, sp.ranks = max(tick, sp.end-sp.start), a.seconds, sp.lastRank-sp.firstRank+1
		a.spans, a.byRun[run] = append(a.spans, *sp), sp
		a.seconds += sp.seconds
		a.tasks += sp.tasks
		a.computing += sp.computing
		a.shortest, a.longest = min(a.shortest, sp.shortest), max(a.longest, sp.longest)
		a.firstRank, lastRank = min(a.firstRank, sp.firstRank), max(lastRank, sp.lastRank)
	}
	a.ranks = lastRank - a.firstRank + 1
	return err
}

// startOf returns when a task began on the activity's clock, if its run is there.
func (a *activity) startOf(r *store.Row) (seconds float64, known bool) {
	sp := a.byRun[r.Run]
	if sp == nil {
		return 0, false
	}
	return float64(r.Started)/1e6 - sp.start + sp.offset, true
}

// laneRanks is how many neighbouring ranks share a lane of the timeline.
func (a *activity) laneRanks() int { return (a.ranks + mostLanes - 1) / mostLanes }

// addToTimeline shares a task's time among the bins of its lane.
func (a *activity) addToTimeline(busy []float64, start, seconds float64) {
	last := bin((start+seconds)/a.seconds, timeBins)
	a.finished[last]++
	for i := bin(start/a.seconds, timeBins); i < last; i++ {
		part := float64(i+1)*a.seconds/timeBins - start
		busy[i] += part
		start, seconds = start+part, seconds-part
	}
	busy[last] += seconds
}

// durationRange is in powers of ten, with a margin that also widens a single value.
func (a *activity) durationRange() (low, high float64) {
	return math.Log10(max(tick, a.shortest)) - 0.05, math.Log10(max(tick, a.longest)) + 0.05
}

// A timeUse is where the slots' time went, in slot-seconds.
type timeUse struct {
	computing, storeWait, idle float64
	slots                      int64 // the most in any run
}

func newTimeUse(a *activity, runs []store.Run) timeUse {
	var b timeUse
	for _, sp := range a.spans {
		p := progressOf(sp, runs)
		total := float64(p.Slots) * max(p.Seconds, sp.seconds)
		// Rows that were forgotten or replaced since are taken to be like those that remain.
		computing := min(total, sp.computing*max(1, float64(p.Ran)/float64(sp.tasks)))
		wait := min(p.StoreWait, total-computing)
		b.computing += computing
		b.storeWait += wait
		b.idle += total - computing - wait
		b.slots = max(b.slots, p.Slots)
	}
	return b
}

// progressOf returns a run's figures. One that was killed before it saved them has a slot for each rank.
func progressOf(sp span, runs []store.Run) store.Progress {
	var p store.Progress
	if i := slices.IndexFunc(runs, func(r store.Run) bool { return r.Number == sp.run }); i >= 0 {
		p = runs[i].Progress
	}
	p.Slots = cmp.Or(p.Slots, int64(sp.ranks))
	return p
}

func (b timeUse) share(seconds float64) float64 {
	return seconds / (b.computing + b.storeWait + b.idle)
}

// limit says what limits the campaign, and what would help.
func (b timeUse) limit(a *activity, driven, running bool) string {
	const (
		wellUsed  = 0.8
		shortTask = 1e-3 // seconds; below it a task's messages cost about as much as the task
	)
	mean := a.computing / float64(a.tasks)
	idle := "Slots were idle " + percent(b.share(b.idle)) + " of the time"
	switch {
	case b.share(b.computing) >= wellUsed:
		return fmt.Sprintf("The tasks themselves are the limit: slots computed %s of the time. More workers or faster tasks would shorten the campaign.",
			percent(b.share(b.computing)))
	case b.storeWait >= b.idle:
		return fmt.Sprintf("The store is the limit: slots waited for it %s of the time. A faster store or smaller results would help; more workers would not.",
			percent(b.share(b.storeWait)))
	case running && a.tasks < 4*b.slots:
		return "It is too early to tell what limits the campaign: a task's time counts only once it is stored."
	case a.tasks < b.slots:
		return fmt.Sprintf("The number of tasks is the limit: %s cannot fill %s. Fewer workers would do as well.",
			event.Count(a.tasks, "task"), event.Count(b.slots, "slot"))
	case mean < shortTask:
		return fmt.Sprintf("Handing tasks out is the limit. %s, since a task takes only %s on average. Give each task more work.", idle, duration(mean))
	case driven:
		return "The driver is the limit. " + idle + ", waiting for it or for a round's last task. Larger rounds would help."
	case a.longest > a.seconds/4:
		return fmt.Sprintf("The longest tasks are the limit. %s, and one task took %s. Put long tasks first in the sweep, or split them.", idle, duration(a.longest))
	}
	return idle + ", which includes attempts that were retried or cut short. Look for gaps in the workers' timeline, and for more slots than cores."
}
