package master

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
)

// teamError starts the text of a team.MemberError.
const teamError = "team member "

// A step is one attempt at a team step. Each worker's first slot runs a member as a task
// with a negative number, which the scheduler never sees. The step succeeds, fails and is
// tried again as a whole, and its records go into one commit.
type step struct {
	number  int64
	attempt int
	results [][]byte // of each member, encoded
	left    int
	began   time.Duration
	failed  bool
	forGood bool
	cutOff  bool
	aborted bool
}

func (m *master) beginStep(attempt int) {
	if m.count(preparing) > 0 && attempt == 1 {
		return
	}
	members := len(m.workers) - 1
	if m.count(working) < members {
		m.stopForRelaunch("a team step needs every worker, and one is lost")
		return
	}
	m.dispatched()
	m.steps++
	m.step = &step{number: -m.steps, attempt: attempt, results: make([][]byte, members), left: members, began: m.now}
	r := m.blocking
	for member, t := range r.Tasks {
		task := protocol.Task{Number: m.step.number, ID: t.ID, Replicate: t.Replicate, Attempt: attempt, Function: r.Function, Shares: r.Shares, Params: carried(t.Params)}
		m.Endpoint.Send(member+1, task.Append(protocol.Encode(protocol.Assign{}, protocol.TaskHeader+len(task.Params))))
	}
}

// memberEnded takes a member's result or, with a nil one, the news that it was cut off.
func (m *master) memberEnded(rank int, number int64, encoded []byte) {
	s, member := m.step, rank-1
	if s == nil || s.number != number || s.results[member] != nil {
		return
	}
	s.results[member] = append([]byte{}, encoded...)
	s.left--
	if encoded == nil {
		s.cutOff = true
		m.abortStep(member, "was cut off")
		return
	}
	var r protocol.Result
	if r.Read(encoded); r.Status != protocol.Succeeded {
		s.failed, s.forGood = true, s.forGood || r.Status == protocol.FailedForGood
		// A member that only passes on the team's error is not the one to name.
		if failure := store.ReadFailure(r.Body); !strings.HasPrefix(failure.Error, teamError) {
			m.abortStep(member, "failed: "+failure.Error)
		}
	}
}

func (m *master) abortStep(member int, reason string) {
	if !m.step.aborted {
		m.step.aborted = true
		m.sendAll(protocol.Abort{Step: m.step.number, Member: member, Reason: reason}, working)
	}
}

// watchStep ends a step whose members have all ended.
func (m *master) watchStep() {
	s := m.step
	if s == nil || s.left > 0 || m.scheduler == nil {
		return
	}
	m.step = nil
	again := s.failed && !s.forGood && s.attempt <= m.plan.Retries
	switch {
	case s.cutOff || again && (m.stopping || m.complete):
	case again:
		m.beginStep(s.attempt + 1)
	default:
		m.queue.with(func(b *batch) { m.settleStep(b, s) })
	}
}

func (m *master) settleStep(b *batch, s *step) {
	request := m.blocking
	results := make([]protocol.Result, len(s.results))
	for member, encoded := range s.results {
		results[member].Read(encoded)
	}
	culprit := slices.IndexFunc(results, func(r protocol.Result) bool { return r.Status != protocol.Succeeded })
	for member, t := range request.Tasks {
		if t.Stored {
			continue
		}
		r := &results[member]
		if s.failed && r.Status == protocol.Succeeded { // it ended before the other's failure
			failure := store.ReadFailure(results[culprit].Body)
			failure.Error = fmt.Sprintf("%s%d failed: %s", teamError, culprit, failure.Error)
			r.Status, r.Body = protocol.Failed, store.AppendFailure(nil, failure)
		}
		task := protocol.Task{ID: t.ID, Replicate: t.Replicate, Function: request.Function, Params: carried(t.Params)}
		charge := int64(store.RecordHeader + len(task.Params) + len(r.Body))
		b.append(record(&task, t.Position, t.Retried, member+1, s.attempt, r), charge)
		m.scheduler.Enqueued(charge)
		t.Set(r.Body, s.failed)
		if m.settled++; s.failed {
			m.countFailure(r)
		}
	}
	request.Left = 0
}
