package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
)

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
