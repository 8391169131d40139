package sqlstore

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// format is the version of all that a campaign stores. Its column in campaignsTable never changes.
const format = 2

// The tables that all campaigns in a database share, and their mark.
const (
	campaignsTable = "farmrun_campaigns"
	runsTable      = "farmrun_runs"
	sharedMark     = "farmrun:campaigns"
)

var campaignFields = []Field{
	{"uuid", value.Text}, {"epoch", value.Int}, {"owner", value.Int}, {"run", value.Int},
	{"last_batch", value.Int}, {"last_seq", value.Int}, {"revision", value.Int}, {"catalog", value.Text},
}

// A state is a campaign's row in campaignsTable.
type state struct {
	*catalog
	format int64
	uuid   string
	epoch  int64 // rises with each owner
	token  int64 // the owner's, or 0 after a clean end
	run    int64 // the owner's
	counters
}

// counters is the part of a state that an owner's commits change.
type counters struct {
	lastBatch int64
	lastSeq   int64
	revision  int64 // rises with each change of the catalog
}

// mark is what the campaign's tables carry, to tell them from any other of the same name.
func (st *state) mark() string { return "farmrun:" + st.uuid }

func (st *state) describe(name string) *store.Campaign {
	c := &store.Campaign{Name: name, UUID: st.uuid, Definition: cloneDefinition(st.Definition), Sweep: st.Sweep,
		Total: st.Total, LastSeq: st.lastSeq, Forgets: st.Forgets, Rewrites: st.Rewrites}
	for _, t := range st.Tables {
		c.Tables = append(c.Tables, st.describeTable(t, false))
	}
	return c
}

// load reads the campaign's row, or returns store.ErrNoCampaign.
func (s session) load(ctx context.Context) (*state, error) {
	found, err := s.presence(ctx, sharedMark, campaignsTable)
	switch {
	case err != nil:
		return nil, err
	case found[campaignsTable] == missing:
		return nil, store.ErrNoCampaign
	case found[campaignsTable] == foreign:
		return nil, s.presenceError(campaignsTable, foreign)
	}
	const from = " FROM " + campaignsTable + " WHERE name = $1"
	version, err := s.ints(ctx, 1, "SELECT format"+from, s.name)
	if err != nil {
		return nil, err
	}
	if version == nil {
		return nil, store.ErrNoCampaign
	}
	if version[0] > format {
		return nil, fmt.Errorf("the campaign %q in %s has format %d, and this farmrun reads up to format %d; use a newer farmrun", s.name, s.db, version[0], format)
	}
	var st *state
	err = s.Scan(ctx, "SELECT "+FieldList(campaignFields)+from, []any{s.name}, FieldTypes(campaignFields), func(c []Cell) error {
		st = &state{catalog: &catalog{}, format: version[0], uuid: string(c[0].Data), epoch: c[1].Int, token: c[2].Int, run: c[3].Int,
			counters: counters{lastBatch: c[4].Int, lastSeq: c[5].Int, revision: c[6].Int}}
		if err := json.Unmarshal(c[7].Data, st.catalog); err != nil {
			return fmt.Errorf("the row of %q in %s of %s is damaged (%w); restore it from a backup", s.name, campaignsTable, s.db, err)
		}
		return nil
	})
	if err == nil && st == nil {
		err = store.ErrNoCampaign
	}
	return st, err
}
