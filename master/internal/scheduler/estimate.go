package scheduler

import "time"

const (
	// horizon is how much work a slot holds. It is topped up at half, which still outlasts
	// the naps of the worker, of the master and of the worker again.
	horizon = 160 * time.Millisecond
	// mostHeld keeps a slot's tasks within the processor's cache when they take next to no time.
	mostHeld = 8192
)

// An estimate is the recent mean time and charge of a task.
type estimate struct {
	count, time, charge float64 // decaying sums
	seen                int64
}

func (e *estimate) observe(took time.Duration, charge int64) {
	e.count++
	e.time += float64(took)
	e.charge += float64(charge)
	e.seen++
}

func (e *estimate) mean() time.Duration { return time.Duration(e.time / max(e.count, 1)) }

// reservation returns the credit to set aside for one result, with a margin.
func (e *estimate) reservation() int64 { return int64(e.charge / max(e.count, 1) * 1.125) }

// window returns how many tasks each of so many slots should hold. It starts at one and
// grows with the evidence, so a few quick tasks cannot send the whole sweep to one slot.
func (e *estimate) window(slots int) int64 {
	if e.seen == 0 {
		return 1
	}
	return max(2, min(int64(horizon/max(e.mean(), 1)), 4*e.seen/int64(slots), mostHeld))
}

// decay keeps about two rounds of batches in the sums. Slower tasks shrink the window and
// with it the memory, so the estimate follows even a millionfold jump within a few results.
func (e *estimate) decay(slots int) {
	if keep := float64(16 + 2*int64(slots)*e.window(slots)); e.count > keep {
		e.time *= keep / e.count
		e.charge *= keep / e.count
		e.count = keep
	}
}
