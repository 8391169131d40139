package master

import (
	"crypto/rand"
	"errors"
	"slices"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

// sharing is the master's side of shared data. One piece travels at a time, and no task that
// may ask for it is handed out until every host holds it.
type sharing struct {
	endpoint    *transport.Endpoint
	distributor *protocol.Distributor
	token       string // names the run's folder on each host

	leaders []int         // the ranks that keep the other hosts' copies
	queued  []share.Piece // that have yet to set out
	awaited []int         // leaders that do not hold the travelling piece yet
	err     error         // why a piece cannot be delivered
}

func newSharing(endpoint *transport.Endpoint, host string) *sharing {
	return &sharing{endpoint: endpoint, distributor: protocol.NewDistributor(endpoint, host), token: rand.Text()}
}

// cache returns the master's own copies. Any goroutine may call it.
func (s *sharing) cache() (*share.Cache, error) { return s.distributor.Cache(s.token) }

func (s *sharing) close()      { s.distributor.Close() }
func (s *sharing) pump() error { return s.distributor.Pump() }

// start delivers the config's files.
func (s *sharing) start(leaders []int, files []share.Piece) {
	s.leaders, s.queued = leaders, files
	s.sendNext()
}

// add delivers a driver's piece, and removes those that no task will ask for again.
func (s *sharing) add(piece share.Piece, obsolete []share.Piece) {
	for _, old := range obsolete {
		for _, rank := range s.leaders {
			s.endpoint.Send(rank, protocol.Encode(protocol.Unshare{Piece: old}, 0))
		}
		s.distributor.Handle(protocol.MasterRank, &protocol.Unshare{Piece: old}, nil)
	}
	s.queued = []share.Piece{piece}
	s.sendNext()
}

// stop starts no further piece.
func (s *sharing) stop() { s.queued = nil }

func (s *sharing) sendNext() {
	for ; len(s.awaited) == 0 && len(s.queued) > 0 && s.err == nil; s.queued = s.queued[1:] {
		s.awaited = slices.Clone(s.leaders)
		s.err = s.distributor.Start(protocol.MasterRank, &protocol.Share{Token: s.token, Piece: s.queued[0], Ranks: s.leaders})
	}
}

// handle takes the messages about shared data, and ignores all others.
func (s *sharing) handle(rank int, msg any, tail []byte) {
	holds, ok := msg.(*protocol.PieceHeld)
	if !ok {
		s.distributor.Handle(rank, msg, tail)
		return
	}
	s.awaited = slices.DeleteFunc(s.awaited, func(leader int) bool { return leader == rank })
	if holds.Error != "" && s.err == nil {
		s.err = errors.New("shared data cannot be delivered to " + holds.Error)
	}
	s.sendNext()
}

// idle reports whether every host holds every piece.
func (s *sharing) idle() bool { return len(s.awaited) == 0 && s.err == nil }

// needs reports whether the travelling piece may have to pass through a rank.
func (s *sharing) needs(rank int) bool { return len(s.awaited) > 0 && slices.Contains(s.leaders, rank) }

// checkSharing refuses a run whose config's files cannot be delivered.
func (m *master) checkSharing() {
	if m.phase == phaseSharingFiles && m.sharing.err != nil {
		m.stop(event.ExitRefused, m.sharing.err.Error(), shutdown.Prompt)
	}
}
