package master

import (
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/master/internal/membership"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

// slotNumbers numbers slots for the scheduler, so that the first slot of every rank comes before
// any second one.
type slotNumbers struct{ workers, each int }

func (n slotNumbers) count() int                       { return n.workers * n.each }
func (n slotNumbers) at(rank, index int) int           { return index*n.workers + rank - 1 }
func (n slotNumbers) place(slot int) (rank, index int) { return slot%n.workers + 1, slot / n.workers }

func (n slotNumbers) of(ranks ...int) (slots []int) {
	for index := range n.each {
		for _, rank := range ranks {
			slots = append(slots, n.at(rank, index))
		}
	}
	return slots
}

func (m *master) applyMembership(effects []membership.Effect) {
	for _, e := range effects {
		switch e.Kind {
		case membership.Join:
			m.join(e.Ranks)
		case membership.Lose:
			others := ""
			if len(e.Ranks) > 1 {
				others = " (and " + event.Count(len(e.Ranks)-1, "other rank") + ")"
			}
			m.notice(fmt.Sprintf("%s%s has been silent for %s; its tasks go to others", m.workers.Name(e.Ranks[0]), others, event.Duration(clock.Silence)))
			m.lose(e.Ranks)
		case membership.Absent:
			for _, rank := range e.Ranks {
				m.notice(m.workers.Name(rank) + " has not reported for duty; going on without it")
			}
			m.lose(e.Ranks)
		case membership.Reset:
			m.notice(m.workers.Name(e.Ranks[0]) + " is back")
			m.send(protocol.Reset{}, e.Ranks...)
		case membership.Heartbeat:
			m.send(protocol.Heartbeat{}, e.Ranks...)
		case membership.RelayLost: // its group would idle, and in the end give the master up
			m.stopForRelaunch(m.workers.Name(e.Ranks[0]) + ", which is a relay, was lost")
		case membership.NoneLeft:
			if m.scheduler != nil && !m.scheduler.Settled() {
				m.stopForRelaunch("no worker is left")
			}
		}
	}
}

func (m *master) join(ranks []int) {
	if m.scheduler != nil {
		for _, slot := range m.slots.of(ranks...) {
			m.scheduler.Join(slot)
		}
	}
}

// lose gives the tasks of ranks to others, and stops the run if it cannot do without them.
func (m *master) lose(ranks []int) {
	for _, rank := range ranks {
		if step := m.runningStep(); step != nil {
			m.abortStep(step.abort(rank-1, "was lost"))
			m.stopForRelaunch(m.workers.Name(rank) + " was lost during a team step")
		}
	}
	m.checkLeaders(ranks)
	if m.scheduler != nil {
		m.scheduler.Lose(m.slots.of(ranks...)...)
	}
}

// fault takes a worker's word that it cannot work.
func (m *master) fault(rank int, why string) {
	why = m.workers.Name(rank) + " cannot work: " + why
	switch {
	case m.scheduler == nil:
		m.stop(event.ExitRefused, why, shutdown.Prompt)
	case m.workers.Count(membership.Working, membership.Preparing) > 1:
		m.notice(why)
	case m.tasks.settled == 0:
		m.stop(event.ExitRefused, why, shutdown.Prompt)
	default:
		m.stop(event.ExitGaveUp, why, shutdown.Prompt)
	}
	m.workers.Fault(rank)
	m.lose([]int{rank})
}

func (m *master) setUpWorkers() {
	p := m.plan
	m.layout = m.workers.Arrange(m.self.Host, p.Fanout)
	setup := protocol.Setup{
		Tasks: protocol.Spec{Spec: p.Spec}, Folders: m.campaign.Folders, Seed: p.Seed, Timeout: p.Timeout, Stop: task.Stop{Signal: p.StopSignal, Grace: p.StopGrace},
		MostAsked: min(p.Queue/2/int64(m.slots.count()), 1<<20),
		Size:      p.Size,
		Token:     m.sharing.token, Files: len(m.files), Workers: m.workers.Size(),
		InProcess: m.options.InProcess || p.Isolation == "none",
		StartNow:  p.Driven() || m.tasks.wanted >= int64(m.slots.count()),
	}
	ranksOn, earlier := map[string]int{}, map[string]int{}
	type view struct{ host, devices string } // equal for the ranks that divide the same GPUs, or cores
	ranksOnGPUs, earlierOnGPUs, ranksOnCores := map[view]int{}, map[view]int{}, map[view]int{}
	for rank := 1; rank <= m.workers.Size(); rank++ {
		ranksOn[m.workers.Worker(rank).Host]++
		hello := m.hellos[rank]
		ranksOnGPUs[view{hello.Host, hello.GPUView}]++
		ranksOnCores[view{hello.Host, hello.CoreView}]++
	}
	for _, rank := range m.workers.Ranks(membership.Preparing) {
		host := m.workers.Worker(rank).Host
		setup.FirstSlot, setup.HostSlots = earlier[host]*p.Slots, ranksOn[host]*p.Slots
		gpus := view{host, m.hellos[rank].GPUView}
		setup.FirstGPUSlot, setup.GPUSlots = earlierOnGPUs[gpus]*p.Slots, ranksOnGPUs[gpus]*p.Slots
		earlierOnGPUs[gpus]++
		setup.CoreSlots = ranksOnCores[view{host, m.hellos[rank].CoreView}] * p.Slots
		setup.Relay = len(m.layout.Tree.Children(rank)) > 0
		setup.Routes = nil
		for to, via := range m.layout.Tree.Routes(rank) {
			setup.Routes = append(setup.Routes, protocol.Route{To: to, Via: via})
		}
		earlier[host]++
		m.send(setup, rank)
	}
	ranksOn[m.self.Host]++
	if warning := m.options.IdleWarning(ranksOn, p.Size); warning != "" && m.options.Resume.Relaunches == 0 { // a relaunch may lack a host
		m.notice(warning)
	}
}

// leaders returns the rank that is to keep the shared data on each host but the master's.
func (m *master) leaders() []int {
	leaders := map[string]int{}
	for _, rank := range slices.Backward(m.workers.Ranks(membership.Greeted)) {
		leaders[m.workers.Worker(rank).Host] = rank
	}
	delete(leaders, m.self.Host)
	return slices.Sorted(maps.Values(leaders))
}

// checkLeaders stops the run if shared data is on its way to one of the lost ranks, or through it.
func (m *master) checkLeaders(lost []int) {
	for _, rank := range lost {
		if m.sharing.needs(rank) {
			m.stopForRelaunch(m.workers.Name(rank) + ", which keeps its host's shared data, was lost")
		}
	}
}

func (m *master) stopWorkers() {
	m.workers.Drain()
	m.self.Endpoint.BypassRelays() // the relays are stopping too
	m.more = m.options.More != nil && m.options.More(m.shutdown.Cause().Request())
	stop := protocol.Stop{More: m.more}
	for rank := 1; rank <= m.workers.Size(); rank++ {
		m.send(stop, rank)
	}
}
