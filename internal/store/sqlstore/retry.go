package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
)

// ErrCut marks the loss of the connection to a server that has answered before.
var ErrCut = fmt.Errorf("%w: the connection was cut", store.ErrAway)

// retry repeats call while the connection is cut, for clock.StoreAway at most. Every use of the
// database passes through it: reader.connected, acquire and owner.change. Once a call has given
// up, the next ones try only once until one gets through, so that an outage is waited for once.
func (at *location) retry(ctx context.Context, call func() error) error {
	err := call()
	cutAt := time.Now()
	for pause := time.Duration(0); errors.Is(err, ErrCut) && !at.gaveUp.Load(); pause = min(2*pause+clock.Heartbeat/40, clock.Heartbeat) {
		if time.Since(cutAt) > clock.StoreAway {
			err = fmt.Errorf("gave up after %s: %w", event.Duration(time.Since(cutAt)), err)
			break
		}
		select {
		case <-ctx.Done():
			at.gaveUp.Store(true)
			return err
		case <-time.After(pause):
		}
		err = call()
	}
	at.gaveUp.Store(isAway(err) && (errors.Is(err, ErrCut) || ctx.Err() != nil))
	return err
}

// A stream lets a read be repeated although its caller has taken some rows. The repeat passes
// over as many, and fails unless they were the same ones, so the caller still sees one snapshot.
type stream struct {
	seen, given prefix // by this try, and by all
}

// A prefix stands for the first rows of a read.
type prefix struct {
	rows int64
	hash uint64
}

var errChanged = WithKind(store.ErrAway, errors.New("the connection to the store was cut during a read, and the rows have changed since; try again"))

// try runs one try at the read, of a campaign whose catalog has this revision.
func (s *stream) try(revision int64, read func() error) error {
	s.seen = prefix{hash: uint64(revision)}
	err := read()
	if err == nil && s.seen.rows < s.given.rows {
		return errChanged
	}
	return err
}

// once returns give, less the calls that an earlier try has made. key tells rows apart.
func once[T any](s *stream, key func(T) uint64, give func(T) error) func(T) error {
	const prime = 1099511628211
	return func(row T) error {
		s.seen = prefix{s.seen.rows + 1, (s.seen.hash ^ key(row)) * prime}
		switch {
		case s.seen.rows > s.given.rows:
			s.given = s.seen
			return give(row)
		case s.seen.rows == s.given.rows && s.seen != s.given:
			return errChanged
		}
		return nil
	}
}

// stream is view for an fn that hands rows to the caller, by way of once.
func (r *reader) stream(ctx context.Context, s *stream, fn func(*snapshot) error) error {
	return r.view(ctx, func(v *snapshot) error {
		return s.try(v.revision, func() error { return fn(v) })
	})
}

var keySeed = maphash.MakeSeed()

func tableKey(t *store.Table) uint64 { return uint64(len(t.Columns)) }
func knownKey(k store.Known) uint64  { return maphash.Comparable(keySeed, k.ID) }
func rowKey(r *store.Row) uint64     { return maphash.Comparable(keySeed, r.ID) + uint64(r.Position) }

func valuesKey(row []any) (key uint64) {
	for _, v := range row {
		if data, ok := v.([]byte); ok {
			v = maphash.Bytes(keySeed, data)
		}
		key = 31*key + maphash.Comparable(keySeed, v)
	}
	return key
}
