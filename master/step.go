package master

import (
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/team"
	"github.com/farmrun/farmrun/master/internal/membership"
)

// A teamStep is one attempt at a team step. Each worker's first slot runs a member, which the
// scheduler never sees. The step succeeds, fails and is tried again as a whole, and its records
// go into one commit.
type teamStep struct {
	number, attempt int
	began           time.Duration
	ended           []bool            // for each member
	results         []protocol.Result // likewise
	left            int

	failed, forGood, cutOff, aborted bool
}

// memberEnded takes a member's result. Like memberCutOff and abort, it returns what the other
// members must be told, if anything.
func (s *teamStep) memberEnded(member int, r protocol.Result) *protocol.Abort {
	if s.ended[member] {
		return nil
	}
	r.Body = slices.Clone(r.Body)
	s.ended[member], s.results[member] = true, r
	s.left--
	if r.Status == protocol.Succeeded {
		return nil
	}
	s.failed = true
	s.forGood = s.forGood || r.Status == protocol.FailedForGood
	if r.Origin == protocol.FromTeam { // it only passes on the team's error, and is not the one to name
		return nil
	}
	return s.abort(member, "failed: "+store.ReadFailure(r.Body).Error)
}

func (s *teamStep) memberCutOff(member int) *protocol.Abort {
	if s.ended[member] {
		return nil
	}
	s.ended[member], s.cutOff = true, true
	s.left--
	return s.abort(member, "was cut off")
}

func (s *teamStep) abort(member int, reason string) *protocol.Abort {
	if s.aborted {
		return nil
	}
	s.aborted = true
	return &protocol.Abort{Step: s.number, Member: member, Reason: reason}
}

// failAll gives the step's failure to the members that ended before it.
func (s *teamStep) failAll() {
	culprit := slices.IndexFunc(s.results, func(r protocol.Result) bool { return r.Status != protocol.Succeeded })
	failure := store.ReadFailure(s.results[culprit].Body)
	failure.Error = (&team.MemberError{Member: culprit, Reason: "failed: " + failure.Error}).Error()
	for i := range s.results {
		if r := &s.results[i]; r.Status == protocol.Succeeded {
			r.Status, r.Body = protocol.Failed, store.AppendFailure(nil, failure)
		}
	}
}

func (s *teamStep) task(request *campaign.Request, member int) *protocol.Task {
	t := &request.Tasks[member]
	return &protocol.Task{
		Key: protocol.Key{Step: s.number}, ID: t.ID, Replicate: t.Replicate, Attempt: s.attempt,
		Function: request.Function, Shares: request.Shares, Params: storable(t.Params),
	}
}

func (m *master) runningStep() *teamStep {
	if m.rounds == nil {
		return nil
	}
	return m.rounds.step
}

func (m *master) beginStep(attempt int) {
	members := m.workers.Size()
	if m.workers.Count(membership.Working) < members {
		m.stopForRelaunch("a team step needs every worker, and one is lost")
		return
	}
	m.noteDispatch()
	m.rounds.steps++
	s := &teamStep{
		number: m.rounds.steps, attempt: attempt, began: m.now,
		ended: make([]bool, members), results: make([]protocol.Result, members), left: members,
	}
	m.rounds.step = s
	for member := range members {
		t := s.task(m.rounds.blocking, member)
		m.self.Endpoint.Send(member+1, t.Append(protocol.Encode(protocol.Assign{}, protocol.TaskHeader+len(t.Params))))
	}
}

func (m *master) abortStep(abort *protocol.Abort) {
	if abort != nil {
		m.send(*abort, m.workers.Ranks(membership.Working)...)
	}
}

// endStep retries or settles a step whose members have all ended.
func (m *master) endStep() {
	s := m.runningStep()
	if s == nil || s.left > 0 || m.scheduler == nil {
		return
	}
	m.rounds.step = nil
	again := s.failed && !s.forGood && s.attempt <= m.plan.Retries
	switch {
	case s.cutOff || again && (m.shutdown.Stopping() || m.rounds.complete):
	case again:
		m.beginStep(s.attempt + 1)
	default:
		m.storage.queue.with(func(b *batch) { m.settleStep(b, s, m.rounds.blocking) })
		if !m.shutdown.Stopping() { // a driver that is to stop learns of the step at its replay
			m.rounds.unblock(nil)
		}
	}
}

func (m *master) settleStep(b *batch, s *teamStep, request *campaign.Request) {
	if s.failed {
		s.failAll()
	}
	for member, t := range request.Tasks {
		if t.Stored {
			continue
		}
		task, r := s.task(request, member), &s.results[member]
		charge := int64(store.RecordHeader + len(task.Params) + len(r.Body))
		record := newRecord(task, t.Position, t.Retried, member+1, s.attempt, r)
		record.From = request.Round
		b.append(record, charge)
		m.scheduler.Enqueued(charge)
		t.Set(r.Body, s.failed)
		m.tasks.settled++
		if s.failed {
			m.countFailure(store.ReadFailure(r.Body))
		}
	}
}
