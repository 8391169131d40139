package worker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/worker/internal/taskring"
)

const (
	// mostFalseStarts is how many processes in a row may end before they start a task.
	mostFalseStarts = 5
	// mostShortages is the same where the host is short of processes or memory, which passes.
	mostShortages = 9
)

var errOverwritten = errors.New("a task overwrote the memory that its process shares with the rank")

// A slot holds tasks from the master until their results have been sent.
type slot struct {
	slotConfig
	backlog backlog
	outbox  outbox
	team    teamInbox

	process     *process // nil until one is needed
	watchdog    watchdog // of that process
	discarded   *process // one whose tasks went to others, until it has ended
	falseStarts int
	startAt     time.Duration // no process starts before it
	mean        time.Duration // of a task, as the master expects
	stopComing  bool          // so a task that dies of a signal to stop has not failed
}

// A slotConfig is fixed for a run.
type slotConfig struct {
	rank  *protocol.Rank
	setup *protocol.Setup
	index int
	env   []string
}

func newSlot(rank *protocol.Rank, setup *protocol.Setup, index int) (*slot, error) {
	onHost := task.Place{Index: setup.FirstSlot + index, Of: setup.HostSlots}
	onGPUs := task.Place{Index: setup.FirstGPUSlot + index, Of: setup.GPUSlots}
	env, err := task.SlotEnv(mpi.CleanEnv(os.Environ()), onHost, onGPUs, setup.Size)
	return &slot{slotConfig: slotConfig{rank, setup, index, env}}, cmp.Or(err, task.CheckCores(setup.Size, setup.CoreSlots))
}

func (s *slot) start(now time.Duration) (err error) {
	s.watchdog = newWatchdog(now, s.setup.Timeout)
	s.process, err = startProcess(s.slotConfig)
	if errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.ENFILE) {
		return s.falseStart(now, err)
	}
	return err
}

// falseStart makes the next process wait, and returns why the last one failed if there is to be none.
func (s *slot) falseStart(now time.Duration, why error) error {
	most := mostFalseStarts
	if errors.Is(why, syscall.EAGAIN) || errors.Is(why, syscall.ENOMEM) || errors.Is(why, syscall.ENFILE) {
		most = mostShortages
	}
	s.startAt = now + clock.Heartbeat/16<<s.falseStarts
	s.falseStarts++
	if s.falseStarts < most {
		return nil
	}
	return why
}

// busy reports whether a process of the slot has yet to end.
func (s *slot) busy() bool { return s.process != nil || s.discarded != nil }

// ready reports whether the slot would start a task at once, or is not worth waiting for.
func (s *slot) ready(now time.Duration) bool {
	p := s.process
	return s.discarded == nil && (p == nil || !p.dismissed && (p.memory.Ready.Load() || s.watchdog.age(now) > clock.Silence/2))
}

func (s *slot) accept(m *protocol.Assign, batch []byte) error {
	step, err := s.backlog.push(batch)
	s.outbox.grant(m.Credit)
	s.mean = m.Mean
	s.team.step = max(s.team.step, step)
	return err
}

// serve moves tasks to the process and results to the outbox, and reports whether any moved.
func (s *slot) serve(now time.Duration, mayStart bool) (moved bool, err error) {
	if s.discarded != nil && clock.Closed(s.discarded.ended) {
		s.discarded.close()
		s.discarded = nil
	}
	if s.process != nil {
		moved, err = s.watch(now)
	}
	if err == nil && !s.busy() && s.backlog.held > 0 && mayStart && now >= s.startAt && !s.outbox.holdsSignalled() {
		err = s.start(now)
	}
	s.outbox.settleSignalled(now, s.stopComing)
	p := s.process
	if p != nil && !p.dismissed {
		moved = s.backlog.feed(p.memory) || moved
	}
	if s.team.step > 0 {
		moved = s.team.deliver(s.memberRing(), s.backlog.held == 0) || moved
	}
	if s.team.step > 0 && p != nil {
		moved = forwardTeamMessages(&p.memory.Outbox, s.rank.Endpoint) || moved
	}
	if moved && p != nil {
		p.wake()
	}
	return moved, err
}

// watch collects the process's results and sees to its end, its timeout and its slowness.
func (s *slot) watch(now time.Duration) (moved bool, err error) {
	p := s.process
	ended := clock.Closed(p.ended) // asked first: all that it wrote before its end is then collected
	moved, err = s.collect(now, ended)
	claimed, unclaimed := p.memory.Claims()
	if err != nil {
		p.killFor(event.Failure{Kind: event.FailError, Error: err.Error()}, claimed)
	}
	seen := observation{
		claimed: claimed + p.memory.Continued.Load(), unclaimed: unclaimed, midTask: s.backlog.fed > unclaimed, gaveResults: moved,
		ready: p.memory.Ready.Load(), busy: p.memory.Busy.Load(),
	}
	verdict, why := s.watchdog.observe(now, seen, s.mean)
	switch {
	case ended:
		return true, s.processEnded(now, seen.midTask)
	case p.dismissed && now >= p.killAt:
		p.kill()
	case verdict == neverStarted:
		s.falseStarts = mostFalseStarts // another would only take as long
		fallthrough
	case verdict == overdue:
		p.killFor(event.Failure{Kind: event.FailTimeout, Error: why}, claimed)
	case verdict == slow:
		if s.giveBack(math.MaxInt) > 0 {
			s.outbox.report.Stuck = true
		}
	}
	return moved, nil
}

// collect takes results from the process, and reports whether there were any.
func (s *slot) collect(now time.Duration, evenIfFull bool) (bool, error) {
	p := s.process
	if p.memory.Results.Len() == 0 || s.outbox.full() && !evenIfFull {
		return false, nil
	}
	s.outbox.read(&p.memory.Results)
	for entry := s.outbox.arriving(); len(entry) >= protocol.ResultHeader; entry = s.outbox.arriving() {
		size := protocol.Size(entry)
		if size < protocol.ResultHeader || size > protocol.ResultHeader+store.MaxTaskBytes+store.MaxUsageBytes ||
			s.backlog.fed == 0 || protocol.KeyOf(entry) != s.backlog.first() {
			return true, errOverwritten
		}
		if size > len(entry) {
			s.outbox.reserve(size - len(entry))
			break
		}
		s.backlog.pop()
		s.falseStarts = 0
		if protocol.StatusOf(entry) == protocol.Succeeded {
			s.outbox.keep(size)
			continue
		}
		var r protocol.Result
		r.Read(entry[:size])
		failure := store.ReadFailure(r.Body)
		failure.Stderr = lastBytes(p.printed() + failure.Stderr)
		// The process waits after a failure, so nothing follows it.
		s.outbox.dropArriving()
		p.memory.Unread.Store(false)
		s.fail(now, r, failure)
	}
	return true, nil
}

func (s *slot) fail(now time.Duration, r protocol.Result, failure event.Failure) {
	failure.Host = s.rank.Host
	r.Body = store.AppendFailure(nil, failure)
	s.outbox.addFailure(now, &r)
}

// processEnded clears up after a process. Only the task that it had claimed loses an attempt.
func (s *slot) processEnded(now time.Duration, midTask bool) error {
	p := s.process
	defer p.close()
	failure, signal := p.failure()
	s.process = nil
	s.outbox.dropArriving()
	defer s.backlog.unfeed()
	switch setupError := p.memory.SetupError(); {
	case p.dismissed:
		if midTask {
			s.outbox.report.GiveBack(protocol.KeyOf(s.backlog.pop()))
		}
	case p.startError.Load() != nil:
		return s.falseStart(now, *p.startError.Load())
	case setupError != "" && !p.memory.Ready.Load(): // another would meet the same
		return errors.New(setupError)
	case setupError != "":
		return s.falseStart(now, errors.New(setupError))
	case p.killedForAnother(): // the next process runs it again
	case midTask:
		entry, took := s.backlog.pop(), s.watchdog.running(now)
		s.falseStarts = 0
		s.fail(now, protocol.Result{
			Key: protocol.KeyOf(entry), Started: time.Now().Add(-took).UnixMicro(), Took: took,
			ParamsBytes: len(entry) - protocol.TaskHeader, Status: protocol.Failed, Signal: uint8(signal),
		}, failure)
	default:
		return s.falseStart(now, fmt.Errorf("the task process never gets to start a task (%s); "+
			"it is a copy of the program, whose main must reach farm.Main", strings.TrimSpace(failure.Error+"\n"+failure.Stderr)))
	}
	return nil
}

// slack returns how long the slot can go without the rank's attention.
func (s *slot) slack() time.Duration {
	fed := s.backlog.fed
	if fed < 2 || s.backlog.midWrite() && fed < 16 {
		return 0
	}
	return s.mean * time.Duration(fed) / 4
}

// memberRing returns the ring for the latest team step's messages, if its member can read them.
func (s *slot) memberRing() *taskring.Ring {
	if s.team.step == 0 || s.backlog.fed == 0 || s.backlog.first().Step != s.team.step || s.process.dismissed {
		return nil
	}
	return &s.process.memory.Inbox
}

func (s *slot) passToMember(m teamMessage) {
	delivered := s.team.add(m, s.memberRing())
	if delivered {
		s.process.wake()
	}
}

func (s *slot) recall(most int) {
	s.giveBack(most)
	s.outbox.report.Recalled = true
}

// giveBack returns up to most unstarted tasks to the master, the last first, and tells how many.
func (s *slot) giveBack(most int) int {
	var memory *taskring.Memory
	if s.process != nil {
		memory = s.process.memory
	}
	return s.backlog.withdraw(memory, most, s.outbox.report.GiveBack)
}

// halt gives back every task, and cuts off the one that is running.
func (s *slot) halt(killAt time.Duration) {
	s.stopComing = true
	s.giveBack(math.MaxInt)
	if s.process != nil {
		s.process.dismiss(killAt)
	}
}

// reset forgets everything: the master has given this slot's tasks to others.
func (s *slot) reset() {
	if s.process != nil {
		s.process.dismiss(0)
		s.process.kill()
	}
	*s = slot{slotConfig: s.slotConfig, team: teamInbox{step: s.team.step}, stopComing: s.stopComing, discarded: cmp.Or(s.process, s.discarded)}
}

// close ends the slot's process, and waits for that.
func (s *slot) close() {
	s.reset()
	if s.discarded != nil {
		<-s.discarded.ended
		s.discarded.close()
	}
}
