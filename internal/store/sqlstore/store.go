package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A campaignStore is the store.Store. It reads through its reader, and writes only through
// the owners that it hands out.
type campaignStore struct {
	*location
	reader  *reader
	sweep   store.Sweep // nil for the one that ran last
	indexer seqIndexer

	mu     sync.Mutex
	owners []*owner // released ones too
}

// Open returns a campaign's store, once the database has answered or is known not to exist.
func Open(ctx context.Context, db Database, dialect *Dialect, campaign string) (store.Store, error) {
	at := &location{db: db, dialect: dialect, name: cleanName(campaign)}
	s := &campaignStore{location: at, reader: &reader{location: at}, indexer: seqIndexer{indexed: map[string]int64{}}}
	err := s.reader.connected(ctx, func(session) error { return nil })
	if err != nil && !errors.Is(err, store.ErrNoCampaign) {
		return nil, err
	}
	return s, nil
}

func isAway(err error) bool { return errors.Is(err, store.ErrAway) }

func (s *campaignStore) String() string  { return s.db.String() }
func (s *campaignStore) Dialect() string { return s.dialect.Name }

func (s *campaignStore) Own(ctx context.Context, run *store.Run) (store.Owner, error) {
	s.reader.closeIdle()
	o, err := newOwner(ctx, s, run)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.owners = append(s.owners, o)
	s.mu.Unlock()
	if run == nil {
		return o, nil
	}
	if run.Joined && !o.lease.first {
		err = o.view(ctx, func(*snapshot) error { return nil }) // a run that lacks its second connection must not keep its first
	} else {
		err = o.change(ctx, func(tx *transaction) error { return tx.repair(ctx) })
	}
	if err != nil {
		_ = o.Release(ctx, "could not start") // the first error is the one to tell
		return nil, err
	}
	return o, nil
}

func (s *campaignStore) allOwners() []*owner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.owners
}

// Close also gives up the campaign, as a kill would, where an owner was not released.
func (s *campaignStore) Close() error {
	s.reader.close()
	for _, o := range s.allOwners() {
		o.disconnect()
	}
	return nil
}

func (s *campaignStore) Campaign(ctx context.Context) (campaign *store.Campaign, err error) {
	err = s.reader.connected(ctx, func(c session) error {
		st, err := c.load(ctx)
		if err != nil {
			return err
		}
		campaign = st.describe(s.name)
		if sweep := s.otherSweep(st); sweep != nil {
			campaign.Total = sweep.Len()
		}
		live, err := c.liveRuns(ctx, st)
		if len(live) > 0 && live[0].Number != 0 {
			campaign.Running, campaign.Live = &live[0], live
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return campaign, nil
}

func (s *campaignStore) Names(ctx context.Context) (names []string, err error) {
	err = s.reader.connected(ctx, func(c session) error {
		names = nil
		found, err := c.presence(ctx, sharedMark, campaignsTable)
		if err != nil || found[campaignsTable] != ours {
			return err
		}
		return c.Scan(ctx, "SELECT name FROM "+campaignsTable, nil, []value.Type{value.Text}, func(row []Cell) error {
			names = append(names, string(row[0].Data))
			return nil
		})
	})
	if errors.Is(err, store.ErrNoCampaign) { // there is no file
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}

func (s *campaignStore) Count(ctx context.Context) (n store.Counts, err error) {
	err = s.reader.view(ctx, func(v *snapshot) (err error) {
		n, err = v.count(ctx, s.otherSweep(v.state))
		return err
	})
	return n, err
}

func (v *snapshot) count(ctx context.Context, sweep store.Sweep) (n store.Counts, err error) {
	for _, table := range v.ownTables(v.present) {
		inside, all, err := v.countRows(ctx, sweep, table)
		if err != nil {
			return n, err
		}
		if table == v.Failures {
			n.Failed, n.FailedOutside = inside, all-inside
		} else {
			n.Done, n.Outside = n.Done+inside, n.Outside+all-inside
		}
	}
	return n, nil
}

func (s *campaignStore) Select(ctx context.Context, sql string, args []any, row func([]any) error) error {
	var out stream
	return s.reader.stream(ctx, &out, func(v *snapshot) error { return v.Select(ctx, sql, args, once(&out, valuesKey, row)) })
}
