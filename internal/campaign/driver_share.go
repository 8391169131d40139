package campaign

import (
	"io"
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

// A superseded piece stays on the hosts until no open request can ask for it.
type superseded struct {
	share.Piece
	by int // the number of the next piece of its name
}

// submitPiece asks for data to be put on every host, for the tasks that are submitted from now on.
func (d *Driver) submitPiece(r *Request, name string, data io.Reader) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return errStopping
	}
	cache, err := d.Cache()
	if err != nil {
		return err
	}
	piece, err := cache.Put(int(d.pieces.Load()), name, "", data)
	if err != nil {
		return err
	}
	if old, ok := d.latest[name]; ok {
		d.superseded = append(d.superseded, superseded{old, piece.Number})
	}
	d.latest[name] = piece
	r.Piece = &piece
	d.pieces.Add(1)
	d.superseded = slices.DeleteFunc(d.superseded, func(s superseded) bool {
		for _, other := range d.open {
			if s.Number < other.Shares && other.Shares <= s.by && !fulfilled(other) {
				return false
			}
		}
		r.Obsolete = append(r.Obsolete, s.Piece)
		return true
	})
	return d.send(r)
}
