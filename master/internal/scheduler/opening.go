package scheduler

// An opening is the tasks by which a campaign with no success yet is judged.
type opening struct {
	from, to      int64 // to is not included
	tried, failed int64 // how many of them have failed once, and for good
}

func (o *opening) has(task int64) bool { return o.from <= task && task < o.to }

// openingInDoubt holds fresh tasks back while the opening's retries are awaited. Otherwise a
// broken program would fail its way through the whole sweep before any failure was final.
func (s *Scheduler) openingInDoubt() bool {
	o := &s.opening
	return !s.anySuccess && o.to > o.from && o.tried == o.to-o.from
}

// Hopeless reports whether the opening tasks have all failed and none has succeeded.
func (s *Scheduler) Hopeless() bool { return s.openingInDoubt() && s.opening.failed == s.opening.tried }

// Reopen makes up to n of the next fresh tasks the opening, and returns how many.
func (s *Scheduler) Reopen(n int64) int64 {
	next := s.holders.Added()
	s.opening = opening{from: next, to: min(next+n, s.total)}
	return s.opening.to - next
}
