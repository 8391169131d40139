package scheduler

// fresh returns how many tasks may be handed out for the first time.
func (s *Scheduler) fresh() int64 {
	if s.trialPending() || len(s.failing) > mostFailing {
		return 0
	}
	return s.Fresh()
}

// ready returns how many tasks could be handed out now.
func (s *Scheduler) ready() int64 { return s.fresh() + int64(s.back.len()+s.due.len()) }

// target returns how many tasks a slot should hold: a window's worth, no more than its
// share of the queue has room for, and near the end no more than its part of what is left.
func (s *Scheduler) target() int64 {
	live := int64(max(s.live, 1))
	n := min(s.estimate.window(int(live)), (s.ready()+s.held+live-1)/live)
	if each := s.estimate.reservation(); each > 0 {
		n = min(n, s.share()/each)
	}
	return max(n, 1)
}

// review puts a slot into the lines that its state calls for.
func (s *Scheduler) review(i int) {
	sl := &s.slots[i]
	if !sl.live {
		return
	}
	if sl.held == 0 {
		sl.stuck = false
		s.idle.join(i)
	}
	if !sl.stuck && int64(sl.held) <= s.target()/2 {
		s.refill.join(i)
	}
	if sl.held > 1 {
		s.loaded.join(i)
	}
}

func (s *Scheduler) dispatch() {
	if s.live == 0 {
		return
	}
	s.estimate.decay(s.live)
	s.feedIdle()
	s.feedBatches()
	s.recall()
}

func (s *Scheduler) usable(sl *slot) bool { return sl.live && !s.hosts[sl.Host].doubted() }

// feedIdle gives one task to each slot that has none, whether or not the queue has room:
// the queue must not cap parallelism. The slot keeps its turn for a batch.
func (s *Scheduler) feedIdle() {
	for n := s.idle.len(); n > 0 && s.ready() > 0; n-- {
		i := s.idle.leave()
		if sl := &s.slots[i]; !s.usable(sl) || sl.held > 0 {
			continue
		}
		assigned := s.assign(i, 1)
		if !assigned {
			s.idle.join(i) // all that is ready are retries that should run elsewhere
		}
	}
}

// feedBatches hands out batches strictly in turn. When the store is slow, the slot at the
// head of the line waits for room and all wait behind it, so all slow down alike.
//
// A slot that is still idle has refused retries. They wait for one that suits: in a batch
// they would be recalled for the idle slot, and refused, without end.
func (s *Scheduler) feedBatches() {
	target := s.target()
	for s.refill.len() > 0 && s.waiters == 0 && s.ready() > 0 && s.idle.len() == 0 {
		i := s.refill.first()
		sl := &s.slots[i]
		due := int64(sl.held) <= target/2 && s.usable(sl) && !sl.stuck && !sl.recalled
		if need := s.shortfall(sl, target); due && need > 0 && need > s.room() {
			return
		}
		s.refill.leave()
		// Its next turn follows from this one, and not from how soon its report comes.
		assigned := due && s.assign(i, target-int64(sl.held))
		if assigned && int64(sl.held) > target/2 {
			s.refill.join(i)
		}
	}
}

// assign hands a slot up to n tasks, with credit if there is room, and reports whether it
// found any.
func (s *Scheduler) assign(i int, n int64) bool {
	sl, start := &s.slots[i], len(s.tasks)
	n -= s.takeRetries(sl, n)
	for ; n > 0 && s.back.len() > 0; n-- {
		s.tasks = append(s.tasks, s.back.pop())
	}
	for range min(n, s.fresh()) {
		s.tasks = append(s.tasks, s.holders.Added())
		s.holders.Add()
	}
	tasks := s.tasks[start:]
	if len(tasks) == 0 {
		return false
	}
	for _, task := range tasks {
		*s.holders.Get(task) = int32(i)
	}
	if sl.held == 0 {
		s.busy++
		sl.began = s.now
	}
	sl.held += len(tasks)
	s.held += int64(len(tasks))
	if need := s.shortfall(sl, int64(sl.held)); need <= s.room() && s.waiters == 0 {
		s.grant(sl, need)
	}
	if sl.held > 1 {
		s.loaded.join(i)
	}
	s.effects = append(s.effects, Effect{Kind: Assign, Slot: i, Tasks: tasks, Credit: sl.granted})
	return true
}

// recall takes back half of some slot's unstarted tasks for each slot that has nothing.
func (s *Scheduler) recall() {
	if s.fresh() > 0 || s.back.len() > 0 {
		return
	}
	for s.recalls < s.idle.len() && s.loaded.len() > 0 {
		if sl := &s.slots[s.idle.first()]; !s.usable(sl) || sl.held > 0 {
			s.idle.leave()
			continue
		}
		i := s.loaded.leave()
		if sl := &s.slots[i]; sl.held > 1 && !sl.recalled && !sl.waits() {
			sl.recalled = true
			s.recalls++
			s.effects = append(s.effects, Effect{Kind: Recall, Slot: i, Most: sl.held / 2})
		}
	}
}
