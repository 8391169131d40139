package master

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/master/internal/scheduler"
)

// So many first tasks that all fail, with no result stored before, mean a broken program.
const openingTasks = 100

// muster sets the workers up and waits for all of them, so that the first tasks are spread
// evenly. It reports whether the run goes on.
func (m *master) muster() bool {
	m.until(func() bool { return m.count(unheard) == 0 || m.stopping })
	if m.stopping || !m.deliverFiles() {
		return false
	}
	places, tree := m.sendSetups()
	start := m.now
	m.until(func() bool { return m.count(preparing) == 0 || m.stopping || m.now-start > clock.Silence })
	if m.stopping {
		return false
	}
	m.Endpoint.Route(tree.Routes(0)) // only now do the relays know their groups
	m.relays, m.movedAt = tree.Relays(), m.now
	cfg := scheduler.Config{Slots: places, Queue: m.plan.Queue, Retries: m.plan.Retries}
	if m.campaign.Counts.Done == 0 && m.toRun > openingTasks {
		cfg.Opening = openingTasks
	}
	m.scheduler, m.slotSince = scheduler.New(cfg), make([]time.Duration, len(places))
	for slot, place := range places {
		if m.workers[place.Rank].state == working {
			m.scheduler.Join(slot)
		}
	}
	return true
}

// arrange numbers the hosts, and returns each rank's host and the tree of relays.
func (m *master) arrange() (hostOf []int, tree *transport.Tree) {
	hostOf = make([]int, len(m.workers))
	index := map[string]int{}
	for rank, w := range m.workers {
		if _, ok := index[w.Host]; !ok && w.state == greeted {
			index[w.Host], m.hosts = len(m.hosts), append(m.hosts, w.Host)
		}
		hostOf[rank] = index[w.Host]
	}
	if hostOf[0] = slices.Index(m.hosts, m.Host); hostOf[0] < 0 {
		hostOf[0] = len(m.hosts)
	}
	fanout := cmp.Or(m.plan.Fanout, transport.DefaultFanout(len(m.workers)))
	if m.count(greeted) < len(m.workers)-1 { // a missing rank must not be anyone's relay
		fanout = len(m.workers)
	}
	return hostOf, transport.NewTree(transport.Relays(hostOf, fanout))
}

func (m *master) sendSetups() ([]scheduler.Place, *transport.Tree) {
	p := m.plan
	places := make([]scheduler.Place, (len(m.workers)-1)*p.Slots)
	setup := protocol.Setup{
		Dir: p.Dir, Seed: p.Seed, Timeout: p.Timeout, Pull: min(p.Queue/2/int64(len(places)), 1<<20),
		Params: p.Names, Command: p.Spec, Slots: p.Slots, CPUs: p.CPUs, GPUs: p.GPUs,
		Token: m.token, Files: len(m.files), Workers: len(m.workers) - 1,
		InProcess: m.InProcess || p.Isolation == "none", Warm: p.Driven() || m.toRun >= int64(len(places)),
	}
	if !p.Driven() {
		setup.Function = p.Signatures[0].Function
	}
	hostOf, tree := m.arrange()
	ranksOn, earlier := map[string]int{}, map[string]int{}
	for _, w := range m.workers[1:] {
		ranksOn[w.Host]++
	}
	m.warnOfIdle(ranksOn)
	crowded := func(host string, cores int) bool { return ranksOn[host] >= 2*cores }
	m.pacer.Crowded = crowded(m.Host, runtime.NumCPU())
	for rank := 1; rank < len(m.workers); rank++ {
		w := &m.workers[rank]
		for _, slot := range m.slotsOf(rank) {
			places[slot] = scheduler.Place{Rank: rank, Host: hostOf[rank]}
		}
		if w.state == greeted {
			setup.FirstSlot, setup.HostSlots = earlier[w.Host]*p.Slots, ranksOn[w.Host]*p.Slots
			setup.Crowded = crowded(w.Host, w.Cores)
			setup.Routes, setup.Relay = nil, len(tree.Children(rank)) > 0
			for to, by := range tree.Routes(rank) {
				setup.Routes = append(setup.Routes, [2]int{to, by})
			}
			earlier[w.Host]++
			m.send(rank, setup)
			m.setState(rank, preparing)
		}
	}
	return places, tree
}

func (m *master) warnOfIdle(workersOn map[string]int) {
	ranksOn := maps.Clone(workersOn)
	ranksOn[m.Host]++
	if warning := m.IdleWarning(ranksOn, m.plan.Slots, m.plan.CPUs, m.plan.GPUs); warning != "" {
		m.notice(warning)
	}
}
