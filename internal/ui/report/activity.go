package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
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
}

// finishedTasks is a subquery of every result and failure.
func (s source) finishedTasks(c *store.Campaign) string {
	tables := []string{c.Tables[0].Failures}
	for _, t := range c.Tables {
		tables = append(tables, t.Name)
	}
	for i, name := range tables {
		tables[i] = "SELECT _run, _rank, _seconds, " + s.started() + " AS started FROM " + store.Quote(name)
	}
	return "(" + strings.Join(tables, " UNION ALL ") + ") AS tasks"
}

// activity returns nil while no task has finished.
func (s source) activity(ctx context.Context, c *store.Campaign) (*activity, error) {
	a, from := new(activity), s.finishedTasks(c)
	if err := a.readSpans(ctx, s, from); err != nil || len(a.spans) == 0 {
		return nil, err
	}
	from += fmt.Sprintf(" WHERE _run BETWEEN %d AND %d", a.spans[0].run, a.spans[len(a.spans)-1].run)
	var both errgroup.Group
	both.Go(func() error { return a.readTimeline(ctx, s, from) })
	both.Go(func() error { return a.readDurations(ctx, s, from) })
	return a, both.Wait()
}

func (a *activity) readSpans(ctx context.Context, s source, from string) error {
	a.shortest, a.firstRank = math.Inf(1), math.MaxInt32
	lastRank := 0
	err := s.each(ctx, `SELECT _run, min(started), max(started + _seconds), count(*), sum(_seconds),
		min(_seconds), max(_seconds), min(_rank), max(_rank) FROM `+from+` GROUP BY _run ORDER BY _run DESC`, func(r row) {
		if len(a.spans) == mostRuns {
			a.olderRuns++
			return
		}
		low, high := int(r.count(7)), int(r.count(8))
		a.spans = append(a.spans, span{run: r.count(0), start: r.number(1), seconds: max(tick, r.number(2)-r.number(1)),
			tasks: r.count(3), computing: r.number(4), ranks: high - low + 1})
		a.shortest, a.longest = min(a.shortest, r.number(5)), max(a.longest, r.number(6))
		a.firstRank, lastRank = min(a.firstRank, low), max(lastRank, high)
	})
	a.ranks = lastRank - a.firstRank + 1
	slices.Reverse(a.spans)
	for i, sp := range a.spans {
		a.spans[i].offset = a.seconds
		a.seconds += sp.seconds
		a.tasks += sp.tasks
		a.computing += sp.computing
	}
	return err
}

// laneRanks is how many neighbouring ranks share a lane of the timeline.
func (a *activity) laneRanks() int { return (a.ranks + mostLanes - 1) / mostLanes }

// readTimeline groups the tasks by the bins that they start and end in. The sums of their
// starts and lengths then give every bin's share exactly.
func (a *activity) readTimeline(ctx context.Context, s source, from string) error {
	a.finished, a.busy = make([]float64, timeBins), make([][]float64, (a.ranks-1)/a.laneRanks()+1)
	for i := range a.busy {
		a.busy[i] = make([]float64, timeBins)
	}
	start := "(started - CASE _run"
	for _, sp := range slices.Backward(a.spans) {
		start += fmt.Sprintf(" WHEN %d THEN %s", sp.run, literal(sp.start-sp.offset))
	}
	start += " END)"
	width := a.seconds / timeBins
	sql := fmt.Sprintf("SELECT (_rank - %d) / %d, %s, %s, count(*), sum(%s), sum(_seconds) FROM %s GROUP BY 1, 2, 3",
		a.firstRank, a.laneRanks(), s.bin(start, 0, a.seconds, timeBins), s.bin(start+" + _seconds", 0, a.seconds, timeBins), start, from)
	return s.each(ctx, sql, func(r row) {
		lane, first, last := r.count(0), max(0, r.count(1)-1), max(0, r.count(2)-1)
		if r[1] == nil || lane < 0 || lane >= int64(len(a.busy)) || last > timeBins {
			return // stored since the spans were read
		}
		first, last = min(first, timeBins-1), min(last, timeBins-1)
		tasks, starts, seconds := r.number(3), r.number(4), r.number(5)
		a.finished[last] += tasks
		for bin := first; bin < last; bin++ {
			part := tasks * width
			if bin == first {
				part = tasks*float64(first+1)*width - starts
			}
			a.busy[lane][bin] += part
			seconds -= part
		}
		a.busy[lane][last] += seconds
	})
}

// durationRange is in powers of ten, with a margin that also widens a single value.
func (a *activity) durationRange() (low, high float64) {
	return math.Log10(max(tick, a.shortest)) - 0.05, math.Log10(max(tick, a.longest)) + 0.05
}

func (a *activity) readDurations(ctx context.Context, s source, from string) error {
	a.durations = make([]float64, durationBins)
	low, high := a.durationRange()
	seconds := fmt.Sprintf("log10(CASE WHEN _seconds > %s THEN _seconds ELSE %[1]s END)", literal(tick))
	return s.each(ctx, "SELECT "+s.bin(seconds, low, high, durationBins)+", count(*) FROM "+from+" GROUP BY 1", func(r row) {
		a.durations[min(max(r.count(0), 1), durationBins)-1] += r.number(1)
	})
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
