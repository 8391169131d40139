package campaign

import (
	"bytes"
	"context"
	"os"
	"slices"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/task/share"
)

// sharing is the data that a driver has shared.
type sharing struct {
	pieces     atomic.Int64
	latest     map[string]share.Piece
	superseded []superseded
	open       []*Request // those of tasks, some of which may be fulfilled by now
}

func fulfilled(r *Request) bool { return clock.Closed(r.Done) }

type superseded struct {
	share.Piece
	by int // the number of the next piece of its name
}

// Share puts data on every host, for the tasks that are submitted from now on.
func (c *Driver) Share(ctx context.Context, name string, data []byte) error {
	r := &Request{Done: make(chan struct{})}
	if err := c.submitPiece(r, name, data); err != nil {
		return err
	}
	return c.await(ctx, r)
}

// shared is farm.Shared for the driver. A driver has no moment at which a mapping could be
// taken from it, so of what it can replace it gets a copy.
func (c *Driver) shared(name string, _ int) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pieces := int(c.pieces.Load())
	if _, own := c.latest[name]; !own {
		return c.Reader.Get(name, pieces)
	}
	path, err := c.Reader.Path(name, pieces)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (c *Driver) submitPiece(r *Request, name string, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return c.interrupted(errStopping)
	}
	cache, err := c.Cache()
	if err != nil {
		return err
	}
	piece, err := cache.Put(int(c.pieces.Load()), name, "", bytes.NewReader(data))
	if err != nil {
		return err
	}
	if old, ok := c.latest[name]; ok {
		c.superseded = append(c.superseded, superseded{old, piece.Number})
	}
	c.latest[name], r.Piece = piece, &piece
	c.pieces.Add(1)
	c.superseded = slices.DeleteFunc(c.superseded, func(s superseded) bool {
		for _, other := range c.open {
			if s.Number < other.Shares && other.Shares <= s.by && !fulfilled(other) {
				return false
			}
		}
		r.Obsolete = append(r.Obsolete, s.Piece)
		return true
	})
	return c.send(r)
}
