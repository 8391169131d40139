package worker

import (
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
)

// outboxBound is the size of unsent results at which the rank stops taking more from the
// lane, which in turn makes the process wait. One result may be any size.
const outboxBound = 1 << 20

// smallReport is the size of results below which a report costs more than what it carries.
const smallReport = 8 << 10

// An outbox holds a slot's results until there is credit to send them.
type outbox struct {
	results       []byte
	whole         int // results[whole:] is the start of one that is still arriving
	credit, spent int64
	asked         int64
	// suspect is a failure by a signal that may have been sent to the whole job. If the rank
	// gets it too before the given time, the task was cut off and has not failed.
	suspect      *protocol.Result
	suspectUntil time.Duration
}

// collect takes results from the lane, and reports whether there were any.
func (s *slot) collect(all bool) (bool, error) {
	p := s.process
	if p.lane.Results.Len() == 0 || s.whole >= outboxBound && !all {
		return false, nil
	}
	s.results = p.lane.Results.Take(s.results, p.lane.Results.Len())
	for rest := s.results[s.whole:]; len(rest) >= protocol.ResultHeader; rest = s.results[s.whole:] {
		size := protocol.Size(rest)
		if size < protocol.ResultHeader || size > protocol.ResultHeader+store.MaxTaskBytes ||
			s.fed == 0 || protocol.Number(rest) != s.first() {
			return true, errScribbled
		}
		if size > len(rest) {
			s.results = grow(s.results, size-len(rest))
			break
		}
		s.pop()
		s.misses = 0
		if protocol.StatusOf(rest) == protocol.Succeeded {
			s.whole += size
			continue
		}
		var r protocol.Result
		r.Read(rest[:size])
		// The process waits after a failure, so nothing follows it.
		failure := store.ReadFailure(r.Body)
		failure.Stderr = lastBytes(p.printed() + failure.Stderr)
		p.lane.Unread.Store(false)
		s.fail(r, failure)
	}
	return true, nil
}

// grow makes room for exactly n more bytes, where append would overshoot a large result.
func grow(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	return append(make([]byte, 0, len(b)+n), b...)
}

// fail adds a failed attempt, in place of any result that is not whole.
func (s *slot) fail(r protocol.Result, failure event.Failure) {
	failure.Host = s.Host
	r.Body, s.results = store.AppendFailure(nil, failure), s.results[:s.whole]
	if s.suspect == nil && byStopSignal(failure) {
		s.suspect, s.suspectUntil = &r, s.now+signalSpread
		return
	}
	s.add(&r)
}

func (s *slot) add(r *protocol.Result) {
	arriving := append([]byte(nil), s.results[s.whole:]...)
	s.results = r.Append(s.results[:s.whole])
	s.whole = len(s.results)
	s.results = append(s.results, arriving...)
}

func (s *slot) settleSuspect() {
	switch {
	case s.suspect == nil:
	case s.signalled:
		s.report.Returned, s.suspect = append(s.report.Returned, s.suspect.Number), nil
	case s.now >= s.suspectUntil:
		s.add(s.suspect)
		s.suspect = nil
	}
}

// affordable returns the size and the charge of the results, from an offset on, that fit a
// budget. With orOne the first of them counts even if it does not fit.
func (o *outbox) affordable(from int, budget int64, orOne bool) (size int, charge int64) {
	for rest := o.results[from:o.whole]; len(rest) > 0; {
		entry := rest[:protocol.Size(rest)]
		next := protocol.Charge(entry)
		if charge+next > budget && (size > 0 || !orOne) {
			break
		}
		size, charge, rest = size+len(entry), charge+next, rest[len(entry):]
	}
	return size, charge
}

// sendReport sends the results that there is credit for, and asks for credit for the next.
func (s *slot) sendReport() {
	if s.unheeded && s.whole < smallReport && s.slack() > 0 && !s.report.Recalled && len(s.report.Returned) == 0 {
		return // more small reports would only slow a master that has yet to take the last
	}
	size, charge := s.affordable(0, s.credit-s.spent, false)
	s.spent += charge
	asks := size < s.whole && s.asked <= s.credit
	if asks {
		_, next := s.affordable(size, s.setup.Pull, true)
		s.asked = s.spent + next
	}
	if size == 0 && !asks && !s.report.Recalled && len(s.report.Returned) == 0 {
		return
	}
	s.report.Slot, s.report.Wants = s.index, s.asked
	s.spoke, s.bulky = s.now, s.bulky || size >= smallReport
	s.Endpoint.SendCopy(master, protocol.Encode(s.report, 0), s.results[:size])
	s.report, s.whole = protocol.Report{}, s.whole-size
	if rest := s.results[size:]; size > 4*outboxBound {
		s.results = append([]byte(nil), rest...) // let go of a large result's memory
	} else {
		s.results = append(s.results[:0], rest...)
	}
}
