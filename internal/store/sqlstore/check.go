package sqlstore

import (
	"context"
	"errors"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
)

// Check takes the steps of Own and Define that can refuse, on a snapshot.
func (s *campaignStore) Check(ctx context.Context, def store.Definition, signatures []store.Signature, fresh bool) error {
	if err := s.db.CheckWritable(); err != nil {
		return err
	}
	err := s.reader.view(ctx, func(v *snapshot) error { return v.check(ctx, def, signatures, fresh) })
	if !errors.Is(err, store.ErrNoCampaign) {
		return err
	}
	st := &state{catalog: &catalog{}}
	if err := st.define(s.location, def, signatures, nil); err != nil {
		return err
	}
	for _, table := range st.tableNames() { // the run makes the shared tables first
		if s.dialect.namespace(campaignsTable, runsTable).has(table) {
			return s.presenceError(table, foreign)
		}
	}
	err = s.reader.connected(ctx, func(c session) error { return c.checkFree(ctx, st.mark(), st.tableNames()...) })
	if errors.Is(err, store.ErrNoCampaign) { // there is no database yet
		return nil
	}
	return err
}

func (v *snapshot) check(ctx context.Context, def store.Definition, signatures []store.Signature, fresh bool) error {
	own := v.ownTables(v.present)
	for _, table := range own {
		if err := v.verify(ctx, v.catalog, table); err != nil {
			return err
		}
	}
	filled, err := v.filledTables(ctx, v.catalog, v.present)
	if err != nil {
		return err
	}
	next := v.clone()
	if fresh && len(filled) == 0 {
		next.forgetTables()
	}
	if err := next.define(v.location, def, signatures, filled); err != nil {
		return err
	}
	toCreate := slices.DeleteFunc(next.tableNames(), func(table string) bool { return slices.Contains(own, table) })
	return v.checkFree(ctx, v.mark(), toCreate...)
}
