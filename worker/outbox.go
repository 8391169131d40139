package worker

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

const (
	// outboxBound is the size of unsent results at which the rank stops taking more from the
	// process, which in turn makes the process wait. One result may be any size.
	outboxBound = 1 << 20
	// signalSpread is how far apart the processes of one job may get the same signal.
	signalSpread = 250 * time.Millisecond
)

// An outbox holds a slot's results until there is credit to send them.
type outbox struct {
	report  protocol.Report // what the master has yet to be told
	results []byte
	whole   int // results[whole:] is still arriving, or has yet to be checked

	credit, spent, asked int64 // totals

	// signalled is a failure by a signal that may have been sent to the whole job. If the rank
	// gets it too before the given time, the task was cut off and has not failed.
	signalled      *protocol.Result
	signalledUntil time.Duration
}

func (o *outbox) full() bool         { return o.whole >= outboxBound }
func (o *outbox) grant(credit int64) { o.credit = max(o.credit, credit) }

// read takes all that a ring holds. It counts as arriving until it is kept.
func (o *outbox) read(ring *taskring.Ring) { o.results = ring.Take(o.results, ring.Len()) }
func (o *outbox) arriving() []byte         { return o.results[o.whole:] }
func (o *outbox) keep(size int)            { o.whole += size }
func (o *outbox) dropArriving()            { o.results = o.results[:o.whole] }

// reserve makes room for exactly n more bytes, where append would overshoot a large result.
func (o *outbox) reserve(n int) {
	if cap(o.results)-len(o.results) < n {
		o.results = append(make([]byte, 0, len(o.results)+n), o.results...)
	}
}

func (o *outbox) add(r *protocol.Result) {
	encoded := r.Append(nil)
	o.results = slices.Insert(o.results, o.whole, encoded...)
	o.whole += len(encoded)
}

func (o *outbox) addFailure(now time.Duration, r *protocol.Result) {
	if o.signalled == nil && slices.Contains(protocol.StopSignals, os.Signal(syscall.Signal(r.Signal))) {
		o.signalled, o.signalledUntil = r, now+signalSpread
		return
	}
	o.add(r)
}

func (o *outbox) holdsSignalled() bool { return o.signalled != nil }

// settleSignalled decides, once it can, whether a task that died of a signal to stop has failed.
func (o *outbox) settleSignalled(now time.Duration, stopComing bool) {
	switch {
	case o.signalled == nil:
	case stopComing:
		o.report.GiveBack(o.signalled.Key)
		o.signalled = nil
	case now >= o.signalledUntil:
		o.add(o.signalled)
		o.signalled = nil
	}
}

// affordable returns the size and the charge of the results, from an offset on, that fit a
// budget. With orOne the first of them counts even if it does not fit.
func (o *outbox) affordable(from int, budget int64, orOne bool) (size int, charge int64) {
	for from+size < o.whole {
		entry := o.results[from+size:]
		entry = entry[:protocol.Size(entry)]
		next := protocol.Charge(entry)
		if charge+next > budget && (size > 0 || !orOne) {
			break
		}
		size += len(entry)
		charge += next
	}
	return size, charge
}

// send passes on the results that there is credit for, and asks for up to pull more credit for
// the next. It does not call to if there is nothing to say.
func (o *outbox) send(slot int, pull int64, to func(protocol.Report, []byte)) {
	size, charge := o.affordable(0, o.credit-o.spent, false)
	o.spent += charge
	asks := size < o.whole && o.asked <= o.credit
	if asks {
		_, next := o.affordable(size, pull, true)
		o.asked = o.spent + next
	}
	if size == 0 && !asks && !o.report.Urgent() {
		return
	}
	o.report.Slot, o.report.Wants = slot, o.asked
	to(o.report, o.results[:size])
	o.report = protocol.Report{}
	o.whole -= size
	if rest := o.results[size:]; size > 4*outboxBound {
		o.results = append([]byte(nil), rest...) // let go of a large result's memory
	} else {
		o.results = append(o.results[:0], rest...)
	}
}
