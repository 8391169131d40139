package scheduler

import (
	"container/heap"
	"slices"
	"time"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 30 * time.Second
	// retryHoldout is how long a retry waits for another worker before any will do.
	retryHoldout = 5 * time.Second
	// mostFailing bounds the tasks that have failed and are still open. Beyond it, fresh
	// tasks wait for the retries.
	mostFailing = 10_000
)

// retries holds the open tasks that have failed.
type retries struct {
	failing    map[int64]*failingTask
	backoffs   backoffs
	due        fifo[int64]
	rankSlots  map[int]int // live slots of each live rank
	anySuccess bool
}

type failingTask struct {
	task     int64
	attempts int   // that count
	charge   int64 // of its last failure
	last     Place
	due      time.Duration
	failedOn []int // doubted hosts on which it failed
}

// Failed says that a slot sent a failed attempt, and decides whether the task is retried. Unless it is a duplicate, for which Failed
// returns false, the caller keeps the failure until the task succeeds or Fail is due.
func (s *Scheduler) Failed(i int, task int64, took time.Duration, charge int64, permanent bool) bool {
	sl := &s.slots[i]
	s.spend(sl, charge)
	wasHeld := s.release(i, task)
	if !wasHeld {
		return false
	}
	sl.stuck, sl.began = false, s.now
	sl.probeAt = s.now + probeWait(sl.failures)
	sl.failures++
	s.hosts[sl.Host].slowestFailure = max(s.hosts[sl.Host].slowestFailure, took)
	s.estimate.observe(took, charge)
	t := s.failing[task]
	if t == nil {
		t = &failingTask{task: task}
		s.failing[task] = t
		if s.trial.has(task) {
			s.trial.tried++
		}
	}
	t.last, t.charge, t.due = sl.Place, charge, s.now
	hostIsDoubted := s.countHostFailure(t)
	if hostIsDoubted {
		s.due.push(task)
		return true
	}
	t.attempts++
	if permanent || t.attempts > s.cfg.Retries {
		s.failOrDefer(t)
		return true
	}
	t.due += min(firstBackoff<<min(t.attempts-1, 20), longestBackoff)
	heap.Push(&s.backoffs, t)
	return true
}

// Attempt returns the number of a task's next attempt, from 1.
func (s *Scheduler) Attempt(task int64) int {
	if t := s.failing[task]; t != nil {
		return t.attempts + 1
	}
	return 1
}

// recovered forgets the failures of a task that has succeeded, and returns its attempts.
func (s *Scheduler) recovered(task int64) int {
	t := s.failing[task]
	if t == nil {
		return 1
	}
	delete(s.failing, task)
	for _, host := range t.failedOn {
		s.confirmDoubt(host)
	}
	return t.attempts + 1
}

func (s *Scheduler) fail(t *failingTask) {
	delete(s.failing, t.task)
	s.holders.Remove(t.task)
	s.queued += t.charge
	if s.trial.has(t.task) {
		s.trial.failed++
	}
	s.effects = append(s.effects, Effect{Kind: Fail, Task: t.task, Attempts: t.attempts})
}

func (s *Scheduler) endBackoffs() {
	for len(s.backoffs) > 0 && s.backoffs[0].due <= s.now {
		s.due.push(heap.Pop(&s.backoffs).(*failingTask).task)
	}
}

// takeRetries moves up to n retries that suit the slot to s.tasks, and returns how many. It
// looks only at the front of the line, where none stays for longer than retryHoldout.
func (s *Scheduler) takeRetries(sl *slot, n int64) (taken int64) {
	var passed []int64
	for s.due.len() > 0 && taken < n && len(passed) < 64 {
		task := s.due.pop()
		if s.suits(s.failing[task], sl) {
			s.tasks = append(s.tasks, task)
			taken++
		} else {
			passed = append(passed, task)
		}
	}
	s.due.head -= len(passed)
	copy(s.due.all(), passed)
	return taken
}

// suits prefers another host for a retry, and failing that another rank.
func (s *Scheduler) suits(t *failingTask, sl *slot) bool {
	switch {
	case s.hosts[sl.Host].doubted():
		return false
	case s.now >= t.due+retryHoldout:
		return true
	case s.trusted > 1 || sl.Host != t.last.Host:
		return sl.Host != t.last.Host && !slices.Contains(t.failedOn, sl.Host)
	}
	return sl.Rank != t.last.Rank || s.rankSlots[sl.Rank] == s.hosts[sl.Host].live
}

// backoffs is a heap of failing tasks by the time at which they are due.
type backoffs []*failingTask

func (b backoffs) Len() int           { return len(b) }
func (b backoffs) Less(i, j int) bool { return b[i].due < b[j].due }
func (b backoffs) Swap(i, j int)      { b[i], b[j] = b[j], b[i] }
func (b *backoffs) Push(t any)        { *b = append(*b, t.(*failingTask)) }
func (b *backoffs) Pop() any {
	t := (*b)[len(*b)-1]
	*b = (*b)[:len(*b)-1]
	return t
}
