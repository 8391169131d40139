package protocol

import (
	"fmt"
	"sync"

	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/transport"
)

const MasterRank = 0

// A Distributor is one rank's part in that. Apart from Cache, it belongs to the rank's thread.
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

// NewDistributor returns a courier, which touches no file until there is data.
func NewDistributor(endpoint *transport.Endpoint, host string) *Distributor {
	return &Distributor{endpoint: endpoint, host: host, deliveries: map[int]*delivery{}}
}

// Cache returns this host's copies for the run that token stands for.
func (c *Distributor) Cache(token string) (cache *share.Cache, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cache == nil {
		c.cache, err = share.Create(share.Dir(token, c.host))
	}
	return c.cache, err
}

// Close removes the host's copies.
func (c *Distributor) Close() {
	for _, d := range c.deliveries {
		d.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cache != nil {
		_ = c.cache.Close() // what stays is removed by the user's next run on this host
	}
}

// Start begins a delivery that came from parent, and passes half of its ranks to each of two
// children. The master holds the piece already.
func (c *Distributor) Start(parent int, m *Share) error {
	cache, err := c.Cache(m.Token)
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
	isMaster := c.endpoint.Rank() == MasterRank
	transfer, err := cache.Transfer(m.Piece, isMaster, children)
	if err != nil {
		return err
	}
	c.deliveries[m.Piece.Number] = &delivery{Transfer: transfer, parent: parent, told: isMaster}
	for i, child := range children {
		c.send(child, Share{Token: m.Token, Piece: m.Piece, Ranks: halves[i]})
	}
	return nil
}

func (c *Distributor) send(to int, m any) { c.endpoint.Send(to, Encode(m, 0)) }

// Handle takes the messages about shared data, and ignores all others.
func (c *Distributor) Handle(origin int, msg any, tail []byte) {
	switch m := msg.(type) {
	case *Share:
		c.fail(m.Piece.Number, c.Start(origin, m))
	case *Chunk:
		if d := c.deliveries[m.Number]; d != nil {
			c.fail(m.Number, d.Receive(tail))
			c.send(d.parent, Got{Number: m.Number, Bytes: d.Received()})
		}
	case *Got:
		if d := c.deliveries[m.Number]; d != nil {
			d.Acked(origin, m.Bytes)
		}
	case *Unshare:
		if c.cache != nil {
			c.cache.Remove(m.Piece)
		}
	}
}

func (c *Distributor) fail(number int, err error) {
	if err == nil {
		return
	}
	if d := c.deliveries[number]; d != nil {
		d.Close()
		delete(c.deliveries, number)
	}
	c.send(MasterRank, Holds{Number: number, Error: fmt.Sprintf("host %s: %v", c.host, err)})
}

// Pump sends what may be sent now.
func (c *Distributor) Pump() error {
	for number, d := range c.deliveries {
		if _, err := d.Pump(func(child int, chunk []byte) {
			c.endpoint.Send(child, append(Encode(Chunk{Number: number}, len(chunk)), chunk...))
		}); err != nil {
			return fmt.Errorf("passing shared data on: %w", err)
		}
		if d.Complete() && !d.told {
			d.told = true
			c.send(MasterRank, Holds{Number: number})
		}
		if d.Done() {
			d.Close()
			delete(c.deliveries, number)
		}
	}
	return nil
}
