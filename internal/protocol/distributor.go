package protocol

import (
	"fmt"
	"sync"

	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/transport"
)

// MasterRank is the rank of the master.
const MasterRank = 0

// A Distributor is one rank's part in carrying shared data from the master to one rank on every
// other host, in pipelined chunks down a binary tree. Apart from Cache, it belongs to the rank's thread.
type Distributor struct {
	endpoint *transport.Endpoint
	host     string

	mu    sync.Mutex
	cache *share.Cache

	deliveries map[int]*delivery
}

type delivery struct {
	*share.Transfer
	parent int
	told   bool // the master knows that this host holds the piece
}

// NewDistributor returns a distributor, which touches no file until there is data.
func NewDistributor(endpoint *transport.Endpoint, host string) *Distributor {
	return &Distributor{endpoint: endpoint, host: host, deliveries: map[int]*delivery{}}
}

// Cache returns this host's copies for the run that token stands for.
func (d *Distributor) Cache(token string) (cache *share.Cache, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cache == nil {
		d.cache, err = share.Create(share.Dir(token, d.host))
	}
	return d.cache, err
}

// Close removes the host's copies.
func (d *Distributor) Close() {
	for _, t := range d.deliveries {
		t.Close()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cache != nil {
		_ = d.cache.Close() // what stays is removed by the user's next run on this host
	}
}

// Start begins a delivery that came from parent, and passes half of its ranks to each of two
// children. The master holds the piece already.
func (d *Distributor) Start(parent int, m *Share) error {
	cache, err := d.Cache(m.Token)
	if err != nil {
		return err
	}
	var children []int
	var halves [][]int
	for _, half := range [][]int{m.Ranks[:len(m.Ranks)/2], m.Ranks[len(m.Ranks)/2:]} {
		if len(half) > 0 {
			children, halves = append(children, half[0]), append(halves, half[1:])
		}
	}
	isMaster := d.endpoint.Rank() == MasterRank
	transfer, err := cache.Transfer(m.Piece, isMaster, children)
	if err != nil {
		return err
	}
	d.deliveries[m.Piece.Number] = &delivery{Transfer: transfer, parent: parent, told: isMaster}
	for i, child := range children {
		d.send(child, Share{Token: m.Token, Piece: m.Piece, Ranks: halves[i]})
	}
	return nil
}

func (d *Distributor) send(to int, m any) { d.endpoint.Send(to, Encode(m, 0)) }

// Handle takes the messages about shared data, and ignores all others.
func (d *Distributor) Handle(origin int, msg any, tail []byte) {
	switch m := msg.(type) {
	case *Share:
		d.fail(m.Piece.Number, d.Start(origin, m))
	case *Chunk:
		if t := d.deliveries[m.Number]; t != nil {
			d.fail(m.Number, t.Receive(tail))
			d.send(t.parent, ChunkAck{Number: m.Number, Bytes: t.Received()})
		}
	case *ChunkAck:
		if t := d.deliveries[m.Number]; t != nil {
			t.Acked(origin, m.Bytes)
		}
	case *Unshare:
		if d.cache != nil {
			d.cache.Remove(m.Piece)
		}
	}
}

func (d *Distributor) fail(number int, err error) {
	if err == nil {
		return
	}
	if t := d.deliveries[number]; t != nil {
		t.Close()
		delete(d.deliveries, number)
	}
	d.send(MasterRank, PieceHeld{Number: number, Error: fmt.Sprintf("host %s: %v", d.host, err)})
}

// Pump sends what may be sent now.
func (d *Distributor) Pump() error {
	for number, t := range d.deliveries {
		if err := t.SendChunks(func(child int, chunk []byte) {
			d.endpoint.Send(child, append(Encode(Chunk{Number: number}, len(chunk)), chunk...))
		}); err != nil {
			return fmt.Errorf("passing shared data on: %w", err)
		}
		if t.Complete() && !t.told {
			t.told = true
			d.send(MasterRank, PieceHeld{Number: number})
		}
		if t.Done() {
			t.Close()
			delete(d.deliveries, number)
		}
	}
	return nil
}
