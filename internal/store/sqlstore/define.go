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
		filled, err := tx.filledTables(ctx)
		if err != nil {
			return err
		}
		if err := tx.upgrade(ctx); err != nil {
			return err
		}
		if fresh && len(filled) == 0 {
			tx.dropTables()
			tx.edit()
			tx.Tables, tx.Failures, tx.Signs, tx.NaNs = nil, "", false, ""
		}
		old := tx.edit().clone()
		tx.Definition = cloneDefinition(def)
		for i := range signatures {
			t := tx.table(tx.dialect, tx.name, &signatures[i])
			if err := tx.declare(t, &signatures[i], filled[t.Name]); err != nil {
				return err
			}
		}
		tx.prepareForAssumed(tx.dialect)
		forgetResultTypes(old, tx.catalog, filled)
		if err := tx.migrate(ctx, old); err != nil {
			return err
		}
		return tx.assume(ctx, old)
	})
}

// filledTables returns the tables that hold a result.
func (tx *transaction) filledTables(ctx context.Context) (map[string]bool, error) {
	if err := tx.needTables(); err != nil {
		return nil, err
	}
	filled := map[string]bool{}
	for _, t := range tx.Tables {
		if has, err := tx.hasRows(ctx, t.Name, "true"); err != nil {
			return nil, err
		} else if has {
			filled[t.Name] = true
		}
	}
	return filled, nil
}

// declare gives a table the columns of a signature, in its order.
func (tx *transaction) declare(t *layout, sig *store.Signature, filled bool) error {
	if n := len(sig.Params) + len(sig.Results); n > store.MaxColumns {
		return tx.checkWidth(&layout{Name: t.Name, Columns: make([]column, n)})
	}
	t.Function = sig.Function
	for i := range t.Columns {
		t.Columns[i].Order = 0
	}
	for i, p := range sig.Params {
		at := t.index(p.Name, true)
		col := &t.Columns[at]
		col.Order, col.Type = i+1, widenParam(col.Type, p.Type)
		if v := tx.Definition.Assume[p.Name]; !holds(col.Type, v, true) {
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
		case !ok:
			return retyped(r, t.Name, col.Type)
		}
		col.Order, col.Type = i+1, wider
	}
	tx.dialect.nameColumns(tx.catalog, t)
	return tx.checkWidth(t)
}

func retyped(field value.Column, table string, held value.Type) error {
	return fmt.Errorf("the result field %q is now %s, but table %q holds it as %s; give the field another name or its old type, or remove the stored results with farmrun forget or farmrun drop",
		field.Name, field.Type, table, held)
}

// CheckResults returns the error that Define would give for a result field which no longer
// fits its column in a table that holds results.
func CheckResults(t *store.Table, sig *store.Signature) error {
	for _, col := range t.Columns {
		if i := slices.IndexFunc(sig.Results, func(r value.Column) bool { return r.Name == col.Name }); i >= 0 && !col.Param {
			if _, ok := widenResult(col.Type, sig.Results[i].Type); !ok {
				return retyped(sig.Results[i], t.Name, col.Type)
			}
		}
	}
	return nil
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
				unset = append(unset, "NOT "+store.IsNaN(tx.NaNs, name))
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
