package scheduler

import (
	"slices"
	"time"
)

// A broken host fails in no time, so left alone it would take nearly every task. Where there
// are several hosts, therefore:
//
//   - A final failure is deferred until its host has a success.
//   - A host whose last few attempts all failed is doubted. It gets only a probe now and
//     then. Its failures cost no attempt, and those tasks are tried on other hosts.
//   - When such a task succeeds elsewhere, the doubt is confirmed and its deferred tasks run
//     again. After a few confirmations the user is told that it is set aside.
//   - A doubted host on which a task has outlasted its failures is not failing in no time. Each
//     of its slots gets a task, and only those that fail again must wait.
//   - Any success ends the doubt. When all hosts are doubted, the tasks are to blame.
const (
	firstPatience = 5
	confirmations = 3
	firstProbe    = 100 * time.Millisecond
	longestProbe  = 5 * time.Minute
	// A task outlasts the failures of its host once it has run for this long, and twice as long as any.
	leastSurvival = time.Second
)

type host struct {
	slots     []int
	live      int
	streak    int // failed attempts since its last success
	patience  int // the streak at which it is doubted
	confirmed int
	deferred  []*failingTask
	probes    int // since it was doubted
	probeAt   time.Duration

	slowestFailure time.Duration // since its last success
}

// hostCounts sums up the hosts.
type hostCounts struct {
	trusted  int   // hosts that are live and not doubted
	doubts   []int // hosts that are live and doubted
	deferred int
}

func (h *host) doubted() bool { return h.streak >= h.patience }

// changeHost applies a change to a host and keeps the hostCounts in step.
func (s *Scheduler) changeHost(index int, change func(*host)) {
	h := &s.hosts[index]
	wasDoubted := h.doubted()
	if h.live > 0 && wasDoubted {
		s.doubts = slices.DeleteFunc(s.doubts, func(other int) bool { return other == index })
	} else if h.live > 0 {
		s.trusted--
	}
	change(h)
	if h.live > 0 && h.doubted() {
		s.doubts = append(s.doubts, index)
	} else if h.live > 0 {
		s.trusted++
	}
	if wasDoubted && !h.doubted() {
		for _, i := range h.slots {
			s.review(i)
		}
	}
}

// countHostFailure notes a failure against its host, and reports whether it should cost no attempt.
func (s *Scheduler) countHostFailure(t *failingTask) bool {
	if len(s.hosts) == 1 {
		return false
	}
	h := &s.hosts[t.last.Host]
	if h.doubted() {
		if !slices.Contains(t.failedOn, t.last.Host) {
			t.failedOn = append(t.failedOn, t.last.Host)
		}
		return true
	}
	for _, other := range t.failedOn { // it fails here too, so that host deserves its next probe
		if doubted := &s.hosts[other]; doubted.confirmed == 0 {
			doubted.probes, doubted.probeAt = 0, s.now
		}
	}
	t.failedOn = nil
	s.changeHost(t.last.Host, func(h *host) { h.streak++ })
	return false
}

// failOrDefer settles a task that has had its last attempt, or defers that.
func (s *Scheduler) failOrDefer(t *failingTask) {
	if len(s.hosts) == 1 {
		s.fail(t)
		return
	}
	h := &s.hosts[t.last.Host]
	h.deferred = append(h.deferred, t)
	s.deferred++
}

// settleDeferred makes a host's deferred failures final, or else gives those attempts back.
func (s *Scheduler) settleDeferred(h *host, final bool) {
	for _, t := range h.deferred {
		if final {
			s.fail(t)
		} else {
			t.attempts--
			t.due = s.now
			s.due.push(t.task)
		}
	}
	s.deferred -= len(h.deferred)
	h.deferred = nil
}

func (s *Scheduler) trust(index int) { s.clearDoubt(index, firstPatience) }

func (s *Scheduler) clearDoubt(index, patience int) {
	s.changeHost(index, func(h *host) {
		if h.confirmed >= confirmations {
			s.effects = append(s.effects, Effect{Kind: Restore, Host: index})
		}
		s.settleDeferred(h, true)
		*h = host{slots: h.slots, live: h.live, patience: patience}
	})
}

func (s *Scheduler) confirmDoubt(index int) {
	h := &s.hosts[index]
	if !h.doubted() {
		return
	}
	s.settleDeferred(h, false)
	h.confirmed++
	if h.confirmed == confirmations {
		s.effects = append(s.effects, Effect{Kind: SetAside, Host: index})
	} else if h.confirmed < confirmations {
		h.probeAt = s.now
	}
}

func (s *Scheduler) reviewHosts() {
	if s.trusted == 0 && len(s.doubts) > 0 {
		blameless := slices.DeleteFunc(slices.Clone(s.doubts), func(i int) bool { return s.hosts[i].confirmed > 0 })
		if len(blameless) == 0 {
			blameless = slices.Clone(s.doubts)
		}
		for _, i := range blameless {
			s.clearDoubt(i, 2*s.hosts[i].patience)
		}
	}
	if !s.draining {
		for _, i := range s.doubts {
			s.probe(&s.hosts[i])
		}
	}
	// With nothing else to run, no more evidence will come. A doubted host's tasks go to others.
	if s.deferred > 0 && s.held == 0 && (s.draining || s.ready() == 0 && len(s.backoffs) == 0) {
		for i := range s.hosts {
			s.settleDeferred(&s.hosts[i], !s.hosts[i].doubted())
		}
	}
}

func probeWait(earlier int) time.Duration { return min(firstProbe<<min(earlier, 20), longestProbe) }

func (s *Scheduler) probe(h *host) {
	if s.fresh() == 0 && s.back.len() == 0 {
		return
	}
	survives := h.confirmed < confirmations && slices.ContainsFunc(h.slots, func(i int) bool {
		sl := &s.slots[i]
		return sl.held > 0 && !sl.waits() && s.now-sl.began > max(leastSurvival, 2*h.slowestFailure)
	})
	for _, i := range h.slots {
		switch sl := &s.slots[i]; {
		case !sl.live || sl.held > 0:
		case survives && s.now >= sl.probeAt:
			s.assign(i, 1)
		case s.now >= h.probeAt:
			s.assign(i, 1)
			h.probeAt = s.now + probeWait(h.probes)
			h.probes++
		}
	}
}
