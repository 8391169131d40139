package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
)

// maxIdle is the most connections that wait for the next reader. There are only as many as
// have been in use at once.
const maxIdle = 4

type campaignStore struct {
	db      Database
	dialect *Dialect
	name    string

	mu      sync.Mutex
	idle    []Conn
	closed  bool
	locked  []string // the tables that the last snapshot locked
	owners  map[*owner]bool
	indexed map[string]int64 // for each table, the last sequence number that IndexSeq has seen
}

// Open returns a campaign's store, once the database has answered or is known not to exist.
func Open(ctx context.Context, db Database, dialect *Dialect, campaign string) (store.Store, error) {
	s := &campaignStore{db: db, dialect: dialect, name: cleanName(campaign), owners: map[*owner]bool{}, indexed: map[string]int64{}}
	conn, err := db.Connect(ctx, Reading)
	switch {
	case err == nil:
		s.idle = append(s.idle, conn)
	case !errors.Is(err, store.ErrNoCampaign):
		return nil, err
	}
	return s, nil
}

func isAway(err error) bool { return errors.Is(err, store.ErrAway) }

func (s *campaignStore) String() string  { return s.db.String() }
func (s *campaignStore) Dialect() string { return s.dialect.Name }

// Close also gives up the campaign, as a kill would, where an owner was not released.
func (s *campaignStore) Close() error {
	s.mu.Lock()
	s.closed = true
	owners := s.owners
	s.owners = map[*owner]bool{}
	s.mu.Unlock()
	s.closeIdle()
	for o := range owners {
		o.disconnect()
	}
	return nil
}

func (s *campaignStore) closeIdle() {
	s.mu.Lock()
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()
	for _, conn := range idle {
		conn.Close()
	}
}

// borrow returns a connection that has just answered.
func (s *campaignStore) borrow(ctx context.Context) (Conn, error) {
	var conn Conn
	s.mu.Lock()
	if n := len(s.idle); n > 0 {
		conn, s.idle = s.idle[n-1], s.idle[:n-1]
	}
	s.mu.Unlock()
	if conn != nil {
		if conn.Ping(ctx) {
			return conn, nil
		}
		conn.Close()
	}
	return s.db.Connect(ctx, Reading)
}

// reading lends fn a connection, and ends whatever transaction it leaves open.
func (s *campaignStore) reading(ctx context.Context, fn func(session) error) error {
	conn, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	finished := false // a panic in a callback leaves the connection inside a query
	defer func() {
		s.mu.Lock()
		keep := finished && !s.closed && len(s.idle) < maxIdle && !conn.Broken()
		if keep {
			s.idle = append(s.idle, conn)
		}
		s.mu.Unlock()
		if !keep {
			conn.Close()
		}
	}()
	err = fn(session{conn, s})
	conn.Rollback()
	finished = true
	return err
}

// A snapshot is the campaign and its tables at one moment.
type snapshot struct {
	session
	*state
	present map[string]presence
}

// view calls fn inside one read-only transaction.
func (s *campaignStore) view(ctx context.Context, fn func(*snapshot) error) error {
	return s.reading(ctx, func(c session) error {
		// PostgreSQL shows a table as empty if it was rewritten after the snapshot was taken, so
		// the tables are locked first. Which they are is known only from an earlier snapshot.
		s.mu.Lock()
		locked := s.locked
		s.mu.Unlock()
		for guess := len(locked) > 0; ; guess = false {
			v, err := c.snapshot(ctx, locked)
			var tables []string
			switch {
			case err == nil:
				tables = slices.DeleteFunc(v.tableNames(), func(t string) bool { return v.present[t] != ours })
				if s.dialect.LockRead == nil || slices.Equal(tables, locked) {
					return fn(v)
				}
			case !guess || isAway(err): // else a table may have been dropped since
				return err
			}
			c.Rollback()
			locked = tables
			s.mu.Lock()
			s.locked = tables
			s.mu.Unlock()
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

func (s *campaignStore) Campaign(ctx context.Context) (campaign *store.Campaign, err error) {
	err = s.reading(ctx, func(c session) error {
		st, err := c.load(ctx)
		if err != nil {
			return err
		}
		campaign = st.describe(s.name)
		if run, err := c.liveOwner(ctx, st); err != nil {
			return err
		} else if run != nil && run.Number != 0 {
			campaign.Running = run
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return campaign, nil
}

func (s *campaignStore) Count(ctx context.Context) (n store.Counts, err error) {
	err = s.view(ctx, func(v *snapshot) error {
		for _, table := range v.tableNames() {
			if v.present[table] != ours {
				continue // its rows are gone
			}
			got, err := v.ints(ctx, 2, "SELECT count(_position), count(*) FROM "+store.Quote(table))
			if err != nil {
				return err
			}
			if table == v.Failures {
				n.Failed, n.FailedOutside = got[0], got[1]-got[0]
			} else {
				n.Done, n.Outside = n.Done+got[0], n.Outside+got[1]-got[0]
			}
		}
		return nil
	})
	return n, err
}

func (s *campaignStore) Select(ctx context.Context, sql string, args []any, row func([]any) error) error {
	return s.view(ctx, func(v *snapshot) error { return v.Conn.Select(ctx, sql, args, row) })
}
