package master

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/share"
)

// shared is the master's side of shared data. One piece travels at a time, and no task that
// may ask for it is handed out until every host holds it.
type shared struct {
	courier *protocol.Distributor
	token   string        // names the run's folder on each host
	files   []share.Piece // the config's

	leaders     map[string]int // the rank that keeps each other host's copies
	awaited     map[int]bool   // leaders that do not hold the travelling piece yet
	deliveryErr error
}

// deliverFiles delivers the config's shared files, and reports whether the run goes on.
func (m *master) deliverFiles() bool {
	m.leaders = map[string]int{}
	for rank := len(m.workers) - 1; rank > 0; rank-- {
		if w := &m.workers[rank]; w.state == greeted && w.Host != m.Host {
			m.leaders[w.Host] = rank
		}
	}
	for _, piece := range m.files {
		m.deliver(piece, nil)
		m.until(func() bool { return len(m.awaited) == 0 || m.deliveryErr != nil || m.stopping })
		if m.deliveryErr != nil {
			m.stopAtOnce(event.ExitRefused, m.deliveryErr.Error())
		}
		if m.stopping {
			return false
		}
	}
	return true
}

func (m *master) deliver(piece share.Piece, obsolete []share.Piece) {
	ranks := slices.Sorted(maps.Values(m.leaders))
	m.awaited = map[int]bool{}
	for _, rank := range ranks {
		m.awaited[rank] = true
		if state := m.workers[rank].state; state == silent {
			m.missed(rank)
		}
		for _, old := range obsolete {
			m.send(rank, protocol.Unshare{Piece: old})
		}
	}
	for _, old := range obsolete {
		m.courier.Handle(0, &protocol.Unshare{Piece: old}, nil)
	}
	if err := m.courier.Start(0, &protocol.Share{Token: m.token, Piece: piece, Ranks: ranks}); err != nil {
		m.deliveryErr = err
	}
}

func (m *master) holds(rank int, h *protocol.Holds) {
	if delete(m.awaited, rank); h.Error != "" && m.deliveryErr == nil {
		m.deliveryErr = errors.New("shared data cannot be delivered to " + h.Error)
	}
}

// missed sees to a lost rank that a delivery or a team step cannot do without.
func (m *master) missed(rank int) {
	if m.step != nil {
		m.abortStep(rank-1, "was lost")
		m.stopForRelaunch(fmt.Sprintf("%s was lost during a team step", m.name(rank)))
	}
	if len(m.awaited) > 0 && m.leaders[m.workers[rank].Host] == rank {
		m.stopForRelaunch(fmt.Sprintf("%s, which keeps its host's shared data, was lost", m.name(rank)))
	}
}
