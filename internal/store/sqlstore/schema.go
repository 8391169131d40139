package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

func (d *Dialect) declare(f Field) string { return store.Quote(f.Name) + " " + d.Types[f.Type] }

func (d *Dialect) declareAll(fields []Field) []string {
	columns := make([]string, len(fields))
	for i, f := range fields {
		columns[i] = d.declare(f)
		if f == seqField {
			columns[i] += d.SeqKey
		}
	}
	return columns
}

// fields returns the columns of one of the campaign's tables, the user's first.
func (c *catalog) fields(table string) []Field {
	i := slices.IndexFunc(c.Tables, func(t *layout) bool { return t.Name == table })
	if i >= 0 {
		s := c.shape(c.Tables[i], false)
		return slices.Concat(s.fields[s.first:], s.fields[:s.first])
	}
	s := c.shape(&layout{}, true)
	return slices.Concat(c.failureParams(), failureFields, metaFields, s.fields[metaEnd+len(failureFields):])
}

// createShared makes some of the tables that all campaigns share, unless they are there.
func (s session) createShared(ctx context.Context, tables ...string) error {
	found, err := s.presence(ctx, sharedMark, tables...)
	if err != nil || !slices.ContainsFunc(tables, func(table string) bool { return found[table] != ours }) {
		return err
	}
	s.queueIf(s.dialect.LockCreate)
	found, err = s.presence(ctx, sharedMark, tables...)
	if err != nil {
		return err
	}
	name, version := Field{"name", value.Text}, Field{"format", value.Int}
	columns := map[string][]string{
		campaignsTable: append(s.dialect.declareAll(append([]Field{name, version}, campaignFields...)), "PRIMARY KEY (name)"),
		runsTable:      append(s.dialect.declareAll(append([]Field{name}, runFields...)), "PRIMARY KEY (name, number)"),
		leasesTable:    append(s.dialect.declareAll(append([]Field{name}, leaseFields...)), "PRIMARY KEY (name, run)"),
	}
	for _, table := range tables {
		switch found[table] {
		case foreign:
			return s.presenceError(table, foreign)
		case missing:
			if err := s.execAll(ctx, s.dialect.Create(table, columns[table], name, sharedMark)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s session) execAll(ctx context.Context, statements []string) error {
	for _, sql := range statements {
		if _, err := s.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// checkFree refuses to go on where something has the name of a table that is to be made.
func (s session) checkFree(ctx context.Context, mark string, tables ...string) error {
	found, err := s.presence(ctx, mark, tables...)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if found[table] != missing {
			return s.presenceError(table, foreign)
		}
	}
	return nil
}

// create makes one of the campaign's tables.
func (s session) create(ctx context.Context, st *state, table string) error {
	s.queueIf(s.dialect.LockCreate)
	if err := s.checkFree(ctx, st.mark(), table); err != nil {
		return err
	}
	statements := s.dialect.Create(table, s.dialect.declareAll(st.fields(table)), metaFields[metaID], st.mark())
	if table == st.Failures {
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (_id)", store.Quote(indexName()), store.Quote(table)))
	}
	return s.execAll(ctx, statements)
}

// migrate changes the tables from what old describes to what the transaction's catalog does.
func (tx *transaction) migrate(ctx context.Context, old *catalog) error {
	if err := tx.keepDigits(ctx, old); err != nil {
		return err
	}
	for _, table := range tx.tableNames() {
		var err error
		if slices.Contains(old.tableNames(), table) {
			err = tx.alter(ctx, table, old.fields(table), tx.fields(table))
		} else {
			err = tx.create(ctx, &tx.state, table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepDigits makes a column value.Number where becoming a float would round what it holds.
func (tx *transaction) keepDigits(ctx context.Context, old *catalog) error {
	for i, t := range old.Tables {
		for j, was := range t.Columns {
			col := &tx.Tables[i].Columns[j]
			for table, name := range map[string]string{t.Name: was.SQL, old.Failures: was.FailureSQL} {
				if err := tx.keepArrayDigits(ctx, table, Field{name, was.Type}, col); err != nil {
					return err
				}
				if name == "" || col.Type != value.Float || was.Type != value.Int && was.Type != value.Uint {
					continue
				}
				large, err := tx.hasRows(ctx, table, fmt.Sprintf("%s NOT BETWEEN -%d AND %[2]d", store.Quote(name), int64(exactFloat)))
				if err != nil {
					return err
				}
				if large {
					col.Type = value.Number
				}
			}
		}
	}
	return nil
}

func (tx *transaction) alter(ctx context.Context, table string, old, next []Field) error {
	types := make(map[string]value.Type, len(old))
	for _, f := range old {
		types[f.Name] = f.Type
	}
	_, listsNaNs := types[tx.NaNs]
	for _, f := range next {
		var err error
		switch from, ok := types[f.Name]; {
		case !ok:
			_, err = tx.Exec(ctx, "ALTER TABLE "+store.Quote(table)+" ADD COLUMN "+tx.dialect.declare(f))
		case from != f.Type:
			if listsNaNs && holdsFloats(from) && !holdsFloats(f.Type) {
				tx.spellNaNs(table, f.Name)
			}
			tx.rewrote = tx.rewrote || from != value.Unknown
			err = tx.Retype(ctx, table, f.Name, from, f.Type)
		}
		if err != nil {
			return fmt.Errorf("cannot give table %q the %s column %q: %w", table, cmp.Or(f.Type, "empty"), f.Name, err)
		}
	}
	return nil
}

// verify finds columns that were dropped or changed by hand, before rows are written to them.
func (s session) verify(ctx context.Context, c *catalog, table string) error {
	fields := c.fields(table)
	sql := "SELECT " + FieldList(fields) + " FROM " + store.Quote(table) + " LIMIT 0"
	err := s.Scan(ctx, sql, nil, FieldTypes(fields), func([]Cell) error { return nil })
	if err != nil && !isAway(err) {
		return fmt.Errorf("table %q is not as farmrun left it: %w; undo the change, or start again with farmrun drop", table, err)
	}
	return err
}

// indexName returns a name that nothing else has, not even the index of a table that the
// user has renamed.
func indexName() string { return "farmrun_" + strings.ToLower(rand.Text()) }
