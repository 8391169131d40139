package sqlstore

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

func (o *owner) Define(ctx context.Context, def store.Definition, signatures []store.Signature, fresh bool) error {
	return o.change(ctx, func(tx *transaction) error {
		if err := tx.needTables(); err != nil {
			return err
		}
		filled, err := tx.filledTables(ctx, tx.catalog, tx.present)
		if err != nil {
			return err
		}
		if err := tx.upgrade(ctx); err != nil {
			return err
		}
		if fresh && len(filled) == 0 {
			tx.dropTables()
			tx.edit()
			tx.forgetTables()
		}
		old := tx.edit().clone()
		if err := tx.define(tx.location, def, signatures, filled); err != nil {
			return err
		}
		forgetResultTypes(old, tx.catalog, filled)
		if err := tx.migrate(ctx, old); err != nil {
			return err
		}
		return tx.assume(ctx, old)
	})
}

func (c *catalog) forgetTables() {
	c.Tables, c.Failures, c.Signs, c.NaNs, c.Shapes = nil, "", false, "", ""
	c.Usage, c.Stderr, c.Round = nil, "", ""
}

// define is the part of Define that needs no database, so that Check refuses the same.
func (c *catalog) define(at *location, def store.Definition, signatures []store.Signature, filled map[string]bool) error {
	c.Definition, c.From = cloneDefinition(def), c.From || def.Upstream != nil
	for i := range signatures {
		t := c.table(at.dialect, at.name, &signatures[i])
		c.FailedOut = c.FailedOut || signatures[i].Folders
		if signatures[i].Measured && c.Usage == nil {
			c.Usage = []Field{{c.freeName(at.dialect, store.MemoryColumn), value.Int}, {c.freeName(at.dialect, store.CPUColumn), value.Float}}
		}
		if signatures[i].Measured && c.Stderr == "" {
			c.Stderr = c.freeName(at.dialect, store.StderrColumn)
		}
		if signatures[i].Driven && c.Round == "" {
			c.Round = c.freeName(at.dialect, roundField.Name)
		}
		if err := c.declare(at.dialect, t, &signatures[i], filled[t.Name]); err != nil {
			return err
		}
	}
	c.prepareForAssumed(at.dialect)
	return nil
}

// filledTables returns the tables that hold a result.
func (s session) filledTables(ctx context.Context, c *catalog, present map[string]presence) (map[string]bool, error) {
	filled := map[string]bool{}
	for _, t := range c.Tables {
		if present[t.Name] != ours {
			continue
		}
		if has, err := s.hasRows(ctx, t.Name, "true"); err != nil {
			return nil, err
		} else if has {
			filled[t.Name] = true
		}
	}
	return filled, nil
}

// declare gives a table the columns of a signature, in its order.
func (c *catalog) declare(d *Dialect, t *layout, sig *store.Signature, filled bool) error {
	if n := len(sig.Params) + len(sig.Results); n > store.MaxColumns {
		return c.checkWidth(&layout{Name: t.Name, Columns: make([]column, n)})
	}
	t.Function = sig.Function
	for i := range t.Columns {
		t.Columns[i].Order = 0
	}
	for i, p := range sig.Params {
		at := t.index(p.Name, true)
		col := &t.Columns[at]
		col.Order, col.Type = i+1, widenParam(col.Type, p.Type)
		if v := c.Definition.Assume[p.Name]; !holds(col.Type, v, true) {
			col.Type = widenParam(col.Type, neededType(col.Type, v))
		}
	}
	for i, r := range sig.Results {
		at := t.index(r.Name, false)
		col := &t.Columns[at]
		wider, ok := widenResult(col.Type, r.Type)
		switch {
		case !filled && r.Type != value.Unknown:
			wider = r.Type
			col.MinDimensions, col.MaxDimensions = 0, 0
		case !ok:
			return fmt.Errorf("the result field %q is now %s, but table %q holds it as %s; give the field another name or its old type, or remove the stored results with farmrun forget or farmrun drop",
				r.Name, r.Type, t.Name, col.Type)
		}
		col.Order, col.Type = i+1, wider
	}
	d.nameColumns(c, t)
	return c.checkWidth(t)
}

// forgetResultTypes tells migrate that the changed result columns of an empty table have no
// values to convert.
func forgetResultTypes(old, next *catalog, filled map[string]bool) {
	for i, t := range old.Tables {
		for j := range t.Columns {
			if col := &t.Columns[j]; !filled[t.Name] && !col.Param && col.Type != next.Tables[i].Columns[j].Type {
				col.Type = value.Unknown
			}
		}
	}
}

// assume fills each newly assumed parameter in the rows that were stored without it.
func (tx *transaction) assume(ctx context.Context, old *catalog) error {
	for _, s := range tx.shapes() {
		for i, index := range s.columns {
			col := s.Columns[index]
			v, assumed := tx.Definition.Assume[col.Name]
			_, before := old.Definition.Assume[col.Name]
			if !col.Param || col.Order == 0 || !assumed || before && slices.Contains(old.Definition.Params, col.Name) {
				continue
			}
			var cell Cell
			new(converter).set(&cell, col.Type, v)
			name := s.fields[s.first+i].Name
			set, arg := store.Quote(name)+" = $1", cell.Argument(col.Type)
			unset := []string{store.Quote(name) + " IS NULL"}
			if s.nans != 0 {
				unset = append(unset, "NOT "+tx.isNaN(name))
			}
			switch {
			case s.nans != 0 && math.IsNaN(cell.Float):
				set, arg = tx.listNaN(), name
			case s.signs != 0 && isMinusZero(cell.Float):
				set += fmt.Sprintf(", %s = concat(%[1]s, '%d ')", signsField.Name, index)
			}
			where, args := s.scope(unset, []any{arg})
			changed, err := tx.Exec(ctx, "UPDATE "+store.Quote(s.table)+" SET "+set+where, args...)
			if err != nil {
				return err
			}
			tx.rewrote = tx.rewrote || changed > 0 && !s.failures
		}
	}
	return nil
}
