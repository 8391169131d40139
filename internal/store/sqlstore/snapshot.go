package sqlstore

import (
	"context"
	"slices"
	"sync/atomic"
)

// A reader lends out connections and snapshots that cannot write. It is safe for concurrent use.
type reader struct {
	*location
	pool
	lease atomic.Pointer[lease] // of a joined run, which others must be able to disconnect even while it reads
}

// A snapshot is the campaign and its tables at one moment.
type snapshot struct {
	session
	*state
	present map[string]presence
}

// connect returns a connection that has just answered.
func (r *reader) connect(ctx context.Context) (Conn, error) {
	if conn := r.take(); conn != nil {
		if conn.Ping(ctx) {
			return conn, nil
		}
		conn.Close()
	}
	conn, err := r.db.Connect(ctx, Reading)
	if l := r.lease.Load(); l != nil && err == nil {
		if err := l.hold(ctx, conn); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, err
}

// connected lends fn a connection, and ends whatever transaction it leaves open. After a cut
// it calls fn again, which must then start afresh.
func (r *reader) connected(ctx context.Context, fn func(session) error) error {
	return r.retry(ctx, func() error { return r.lend(ctx, fn) })
}

func (r *reader) lend(ctx context.Context, fn func(session) error) error {
	conn, err := r.connect(ctx)
	if err != nil {
		return err
	}
	release := Conn.Close // a panic in a callback leaves the connection inside a query
	defer func() { release(conn) }()
	err = fn(session{conn, r.location})
	conn.Rollback()
	release = r.put
	return err
}

// view calls fn inside one read-only transaction.
func (r *reader) view(ctx context.Context, fn func(*snapshot) error) error {
	return r.connected(ctx, func(c session) error {
		// PostgreSQL shows a table as empty if it was rewritten after the snapshot was taken, so
		// the tables are locked first. Which they are is known only from an earlier snapshot.
		var locked []string
		for {
			v, err := c.snapshot(ctx, locked)
			if err != nil {
				return err
			}
			tables := v.ownTables(v.present)
			if r.dialect.LockRead == nil || slices.Equal(tables, locked) {
				return fn(v)
			}
			c.Rollback()
			locked = tables
		}
	})
}

func (s session) snapshot(ctx context.Context, lock []string) (*snapshot, error) {
	s.Queue(s.dialect.BeginRead)
	for _, table := range lock {
		s.Queue(s.dialect.LockRead(table))
	}
	st, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	present, err := s.presence(ctx, st.mark(), st.tableNames()...)
	return &snapshot{s, st, present}, err
}
