package scheduler

// A trial is the tasks by which a campaign with no success yet is judged.
type trial struct {
	from, to      int64 // to is not included
	tried, failed int64 // how many of them have failed once, and for good
}

func (o *trial) has(task int64) bool { return o.from <= task && task < o.to }

// trialPending holds fresh tasks back while the trial's retries are awaited. Otherwise a
// broken program would fail its way through the whole sweep before any failure was final.
func (s *Scheduler) trialPending() bool {
	o := &s.trial
	return !s.anySuccess && o.to > o.from && o.tried == o.to-o.from
}

// TrialFailed reports whether the trial tasks have all failed and none has succeeded.
func (s *Scheduler) TrialFailed() bool { return s.trialPending() && s.trial.failed == s.trial.tried }

// NewTrial makes up to n of the next fresh tasks the trial, and returns how many.
func (s *Scheduler) NewTrial(n int64) int64 {
	next := s.holders.Added()
	s.trial = trial{from: next, to: min(next+n, s.total)}
	return s.trial.to - next
}
