package scheduler

// credits is the room in the result queue. A slot sends results only against credit, which
// is room set aside, and that is why receiving a result never has to wait.
//
// Credit for batches handed out ahead is at most an equal share of half the queue for each
// slot, so slots inside long tasks cannot hold up the rest. A result beyond its slot's
// credit waits in the worker and is pulled in turn.
type credits struct {
	queued   int64 // charge of the results and failures that await the store
	promised int64 // credit granted and not yet spent
	pulling  int   // slots whose pulled results are on their way
	waiters  int   // slots that wait to be pulled
	waiting  slotQueue
}

// DefaultQueue returns the queue for so many slots. Each must be able to reserve room for two small
// results, or every result is pulled, and the master has twice the messages.
func DefaultQueue(slots int) int64 { return max(64<<20, int64(slots)<<12) }

// An account holds a slot's totals since it joined.
type account struct {
	granted, spent, wants int64
	pulled                bool
}

func (a *account) waits() bool { return a.wants > a.granted }

// Stored says that results of this much charge have left the queue.
func (s *Scheduler) Stored(charge int64) { s.queued -= charge }

// Queued returns the charge of what awaits the store.
func (s *Scheduler) Queued() int64 { return s.queued }

// Waiters returns the number of slots whose results wait for room in the queue.
func (s *Scheduler) Waiters() int { return s.waiters }

func (s *Scheduler) room() int64  { return s.cfg.Queue - s.queued - s.promised }
func (s *Scheduler) share() int64 { return s.cfg.Queue / 2 / int64(len(s.slots)) }

// shortfall returns the further credit that a slot needs in order to hold so many tasks.
func (s *Scheduler) shortfall(sl *slot, tasks int64) int64 {
	each := s.estimate.reservation()
	if each > s.share() {
		return 0
	}
	return max(0, min(tasks*each, s.share())-(sl.granted-sl.spent))
}

func (s *Scheduler) grant(sl *slot, credit int64) {
	waited := sl.waits()
	sl.granted += credit
	s.promised += credit
	if waited && !sl.waits() {
		s.waiters--
	}
}

func (s *Scheduler) spend(sl *slot, charge int64) {
	sl.spent += charge
	s.promised -= charge
	if sl.pulled {
		sl.pulled = false
		s.pulling--
	}
}

func (s *Scheduler) want(i int, wants int64) {
	sl := &s.slots[i]
	waited := sl.waits()
	sl.wants = max(sl.wants, wants)
	if sl.waits() && !waited {
		s.waiters++
		s.waiting.join(i)
	}
}

func (s *Scheduler) closeAccount(sl *slot) {
	if sl.waits() {
		s.waiters--
	}
	s.spend(sl, sl.granted-sl.spent)
	sl.account = account{}
}

// pull gives room to the slots that wait for it, strictly in turn. An empty queue admits
// one request of any size, or a result larger than the queue would wait for ever.
func (s *Scheduler) pull() {
	for s.waiting.len() > 0 {
		i := s.waiting.first()
		if sl := &s.slots[i]; sl.waits() {
			need := sl.wants - sl.granted
			if need > s.room() && (s.queued > 0 || s.pulling > 0) {
				return
			}
			s.grant(sl, need)
			if !sl.pulled {
				sl.pulled = true
				s.pulling++
			}
			s.effects = append(s.effects, Effect{Kind: Assign, Slot: i, Credit: sl.granted})
			s.review(i)
		}
		s.waiting.leave()
	}
}

// Enqueued says that results which came without credit, those of a team step, were queued.
func (s *Scheduler) Enqueued(charge int64) { s.queued += charge }
