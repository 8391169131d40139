package sqlstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// format is the version of all that a campaign stores. Its column in campaignsTable never changes.
const format = 1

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

// A state is a campaign's row.
type state struct {
	*catalog
	uuid  string
	epoch int64 // rises with each owner
	token int64 // the owner's, or 0 after a clean end
	run   int64 // the owner's
	progress
}

// progress is the part of a state that an owner's commits change.
type progress struct {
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
		c.Tables = append(c.Tables, st.catalog.describe(t, false))
	}
	return c
}

// A presence tells what stands under a table's name. Dialect.Presence gives these numbers.
type presence int64

const (
	missing presence = iota
	ours
	foreign
)

// A session is a connection on behalf of one campaign.
type session struct {
	Conn
	*campaignStore
}

// queueIf queues a statement that not every dialect has.
func (s session) queueIf(sql string) {
	if sql != "" {
		s.Queue(sql)
	}
}

// ints returns the whole numbers in a query's last row, or nil if it has no row.
func (s session) ints(ctx context.Context, n int, sql string, args ...any) (out []int64, err error) {
	err = s.Scan(ctx, sql, args, slices.Repeat([]value.Type{value.Int}, n), func(cells []Cell) error {
		out = out[:0]
		for _, c := range cells {
			out = append(out, c.Int)
		}
		return nil
	})
	return out, err
}

// presenceSQL returns an expression for each table's presence, and args with theirs added.
func (d *Dialect) presenceSQL(args []any, mark string, tables []string) ([]string, []any) {
	var list []string
	for _, table := range tables {
		args = append(args, table, mark)
		list = append(list, fmt.Sprintf(d.Presence, fmt.Sprint("$", len(args)-1), fmt.Sprint("$", len(args))))
	}
	return list, args
}

func presences(tables []string, found []int64) map[string]presence {
	out := make(map[string]presence, len(tables))
	for i, table := range tables {
		out[table] = presence(found[i])
	}
	return out
}

func (s session) presence(ctx context.Context, mark string, tables ...string) (map[string]presence, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	list, args := s.dialect.presenceSQL(nil, mark, tables)
	found, err := s.ints(ctx, len(list), "SELECT "+strings.Join(list, ", "), args...)
	if err != nil {
		return nil, err
	}
	return presences(tables, found), nil
}

// explain returns the error for a table that is not the campaign's, or nil.
func (s *campaignStore) explain(table string, p presence) error {
	switch p {
	case missing:
		return fmt.Errorf("table %q has been dropped from %s; run the campaign again to compute its rows anew, or remove the rest with farmrun drop", table, s)
	case foreign:
		return fmt.Errorf("%s has a table %q that farmrun did not create for the campaign %q, and farmrun will not touch it; rename that table, or give the campaign another name or store",
			s, table, s.name)
	}
	return nil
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
		return nil, s.explain(campaignsTable, foreign)
	}
	const from = " FROM " + campaignsTable + " WHERE name = $1"
	version, err := s.ints(ctx, 1, "SELECT format"+from, s.name)
	if err != nil {
		return nil, err
	}
	if version != nil && version[0] > format {
		return nil, fmt.Errorf("the campaign %q in %s has format %d, and this farmrun reads up to format %d; use a newer farmrun", s.name, s.db, version[0], format)
	}
	var st *state
	err = s.Scan(ctx, "SELECT "+FieldList(campaignFields)+from, []any{s.name}, FieldTypes(campaignFields), func(c []Cell) error {
		st = &state{catalog: &catalog{}, uuid: string(c[0].Data), epoch: c[1].Int, token: c[2].Int, run: c[3].Int,
			progress: progress{lastBatch: c[4].Int, lastSeq: c[5].Int, revision: c[6].Int}}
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

// hasRows reports whether any row of the table meets a condition.
func (s session) hasRows(ctx context.Context, table, condition string) (bool, error) {
	found, err := s.ints(ctx, 1, "SELECT CAST(1 AS bigint) FROM "+store.Quote(table)+" WHERE "+condition+" LIMIT 1")
	return found != nil, err
}

// toJSON encodes one of this package's own structs, none of which can fail to.
func toJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
