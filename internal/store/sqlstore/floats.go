package sqlstore

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// SQLite holds NaN as NULL and -0 as 0. Two bookkeeping columns, each added when it is first
// needed, tell which of a row's cells those are. The statements here run only in SQLite.

// nanText is NaN in a float column of format 1. The dialect still reads it.
const nanText = "'NaN'"

func isMinusZero(f float64) bool { return f == 0 && math.Signbit(f) }

func holdsFloats(t value.Type) bool { return t == value.Float || t == value.Number }

// prepareFor gives the catalog the column that a value needs beside its own, and reports
// whether that is new.
func (c *catalog) prepareFor(d *Dialect, f float64) (added bool) {
	switch {
	case !d.LosesFloats:
		return false
	case isMinusZero(f) && !c.Signs:
		c.Signs = true
		return true
	case math.IsNaN(f) && c.NaNs == "":
		c.NaNs = c.freeName(d, nansField.Name) // format 1 did not keep the name free
		return true
	}
	return false
}

func (c *catalog) prepareForAssumed(d *Dialect) (added bool) {
	for _, v := range c.Definition.Assume {
		added = c.prepareFor(d, v.Float()) || added
	}
	return added
}

func (e *encoder) fillSigns() {
	out := e.scratch
	for i, index := range e.shape.columns {
		if isMinusZero(e.cells[e.shape.first+i].Float) {
			out = append(strconv.AppendInt(out, int64(index), 10), ' ')
		}
	}
	signs := e.keep(out)
	e.cells[e.shape.signs] = Cell{Null: len(signs) == 0, Data: signs}
}

func (s *shape) restoreSigns(c []Cell) {
	for word := range bytes.FieldsSeq(c[s.signs].Data) {
		index, err := strconv.Atoi(string(word))
		if i := slices.Index(s.columns, index); err == nil && i >= 0 && c[s.first+i].Float == 0 {
			c[s.first+i].Float = math.Copysign(0, -1)
		}
	}
}

func (e *encoder) fillNaNs() {
	out, separator := e.scratch, byte('[')
	for i := e.shape.first; i < len(e.cells); i++ {
		if math.IsNaN(e.cells[i].Float) {
			out = value.QuoteJSON(append(out, separator), []byte(e.shape.fields[i].Name))
			separator = ','
		}
	}
	e.cells[e.shape.nans] = null
	if separator == ',' {
		e.cells[e.shape.nans] = Cell{Data: e.keep(append(out, ']'))}
	}
}

// restoreNaNs leaves alone a cell that the user has since given a number.
func (s *shape) restoreNaNs(c []Cell) error {
	names, _, err := value.ParseJSON(nil, c[s.nans].Data, false)
	if err != nil {
		return err
	}
	for _, name := range value.Value(names).Items() {
		i := slices.IndexFunc(s.fields, func(f Field) bool { return f.Name == string(name.Data()) })
		if i >= s.first && c[i].Null && holdsFloats(s.fields[i].Type) {
			c[i] = Cell{Float: math.NaN(), IsFloat: true}
		}
	}
	return nil
}

// listNaN is the assignment that adds the column named by $1 to a row's NaNs.
func (c *catalog) listNaN() string {
	return fmt.Sprintf("%s = json_insert(coalesce(%[1]s, '[]'), '$[#]', $1)", store.Quote(c.NaNs))
}

// spellNaNs writes a column's NaNs into it, so that a change of its type converts them too.
func (tx *transaction) spellNaNs(table, column string) {
	tx.Queue(fmt.Sprintf("UPDATE %s SET %s = %s, %s = nullif((SELECT json_group_array(value) FROM json_each(%[4]s) WHERE value <> $1), '[]') WHERE %s",
		store.Quote(table), store.Quote(column), nanText, store.Quote(tx.NaNs), tx.isNaN(column)), column)
}

// upgrade brings a campaign of format 1 to format 2. It is part of the first transaction that
// defines or stores anything, so a kill leaves one format or the other, and whoever only reads
// changes nothing.
func (tx *transaction) upgrade(ctx context.Context) error {
	if tx.format == format {
		return nil
	}
	tx.edit()
	tx.format = format
	tx.Queue("UPDATE "+campaignsTable+" SET format = $2 WHERE name = $1", tx.name, tx.format)
	if !tx.dialect.LosesFloats {
		return nil
	}
	for _, s := range tx.shapes() {
		if err := tx.upgradeNaNs(ctx, s); err != nil {
			return fmt.Errorf("cannot bring table %q to format %d, so nothing was changed: %w", s.table, format, err)
		}
	}
	return nil
}

func (tx *transaction) upgradeNaNs(ctx context.Context, s *shape) error {
	var columns, found []string // one pass over the table finds the columns that hold a NaN
	for _, f := range s.fields[s.first:] {
		if f.Type == value.Float {
			columns, found = append(columns, f.Name), append(found, "max("+store.Quote(f.Name)+" = "+nanText+")")
		}
	}
	if columns == nil {
		return nil
	}
	hasNaN, err := tx.ints(ctx, len(found), "SELECT "+strings.Join(found, ", ")+" FROM "+store.Quote(s.table))
	if err != nil || !slices.Contains(hasNaN, 1) {
		return err
	}
	old := tx.edit()
	tx.prepareFor(tx.dialect, math.NaN())
	if err := tx.migrate(ctx, old); err != nil {
		return err
	}
	for i, column := range columns {
		if hasNaN[i] == 0 {
			continue
		}
		sql := fmt.Sprintf("UPDATE %s SET %s = NULL, %s WHERE %[2]s = %[4]s", store.Quote(s.table), store.Quote(column), tx.listNaN(), nanText)
		if _, err := tx.Exec(ctx, sql, column); err != nil {
			return err
		}
	}
	return nil
}

// isNaN is a condition for the rows in which a column's NULL stands for NaN.
func (c *catalog) isNaN(column string) string {
	return fmt.Sprintf("(%s IS NULL AND EXISTS (SELECT 1 FROM json_each(%s) WHERE value = CAST(x'%x' AS text)))", store.Quote(column), store.Quote(c.NaNs), column)
}
