package master

import (
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/master/internal/membership"
)

// Heard is part of transport.Handler.
func (m *master) Heard(rank int) { m.applyMembership(m.workers.Heard(rank, m.now)) }

// Handle is part of transport.Handler. It never waits.
func (m *master) Handle(rank int, encoded []byte) error {
	msg, tail, err := protocol.Decode(encoded)
	if err != nil || rank == protocol.MasterRank {
		return protocol.ErrMalformed
	}
	switch msg := msg.(type) {
	case *protocol.Report:
		if m.workers.Worker(rank).State == membership.Working && m.scheduler != nil { // any other's tasks have gone elsewhere
			return m.receiveReport(rank, msg, tail)
		}
	case *protocol.Hello:
		m.workers.Hello(rank, msg.Host)
		m.hellos[rank] = *msg
	case *protocol.Ready:
		m.applyMembership(m.workers.Ready(rank))
	case *protocol.Signalled:
		m.stopForSignal(msg.Signal)
	case *protocol.Fault:
		m.fault(rank, msg.Error)
	case *protocol.Bye:
		m.workers.Bye(rank)
	default:
		m.sharing.handle(rank, msg, tail)
	}
	return nil
}

// receiveReport queues a slot's results, for which its credit has set room aside, and tells the
// scheduler of them.
func (m *master) receiveReport(rank int, report *protocol.Report, results []byte) (err error) {
	if report.Slot < 0 || report.Slot >= m.slots.each {
		return protocol.ErrMalformed
	}
	slot := m.slots.at(rank, report.Slot)
	if len(results) > 0 {
		m.stall.resultFrom(slot, m.now)
		m.storage.queue.with(func(b *batch) { err = m.receiveResults(b, rank, slot, results) })
	}
	for _, task := range report.Returned {
		m.scheduler.Returned(slot, task)
	}
	if step := m.runningStep(); step != nil && step.number == report.CutOffStep {
		m.abortStep(step.memberCutOff(rank - 1))
	}
	if report.Stuck {
		m.scheduler.Stuck(slot)
	}
	if report.Recalled {
		m.scheduler.Answered(slot)
	}
	m.scheduler.Reported(slot, report.Wants)
	return err
}

func (m *master) receiveResults(b *batch, rank, slot int, results []byte) (err error) {
	var r protocol.Result
	for len(results) > 0 {
		var encoded []byte
		encoded, results, err = protocol.Split(results, protocol.ResultHeader)
		if err != nil {
			return err
		}
		r.Read(encoded)
		if _, rest, err := value.Next(r.Body); err != nil || len(rest) > 0 {
			return protocol.ErrMalformed
		}
		charge := protocol.Charge(encoded)
		switch {
		case r.Step > 0:
			if step := m.runningStep(); step != nil && step.number == r.Step {
				m.abortStep(step.memberEnded(rank-1, r))
			}
		case r.Status == protocol.Succeeded:
			attempts := m.scheduler.Succeeded(slot, r.Number, r.Took, charge)
			if attempts > 0 {
				m.tasks.settle(b, rank, attempts, &r, charge)
			}
		default:
			counts := m.scheduler.Failed(slot, r.Number, r.Took, charge, r.Status == protocol.FailedForGood)
			if counts {
				m.tasks.attemptFailed(rank, m.workers.Worker(rank).Host, r, charge)
			}
		}
	}
	return nil
}
