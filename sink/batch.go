package sink

import (
	"fmt"
	"reflect"
	"time"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
)

// A Batch is one or more results of one table, in sequence. It never changes, so a sink may
// keep it or read it from several goroutines. An index outside it panics.
type Batch store.OpaquePage

func (b Batch) page() store.Page { return store.OpaquePage(b).Get() }

// A Column is a parameter or a result field.
type Column struct {
	// Name is the name that the user gave it. A parameter and a result field may share one.
	Name string
	// Type is "bool", "int", "uint", "float", "text", "bytes", "time", "number" for floats
	// beside whole numbers that a float would round, or "json" for nested and mixed values.
	// A column of arrays has NumPy's name for its elements, as in "float64[]"; a farm.Array reads it.
	// It is empty while the column holds only nulls.
	Type string
	// Param tells a parameter from a result field.
	Param bool
}

// Len returns the number of results.
func (b Batch) Len() int { return len(b.page().Results) }

// Seq returns the sequence number of the ith result. Numbers start at 1, rise across all
// tables of a campaign, and never change. They may have gaps.
func (b Batch) Seq(i int) int64 { return b.page().Results[i].Seq }

// ID returns the identity of the ith result's task, as in the column _id. A later result
// with the same ID replaces an earlier one; that happens only after farmrun forget.
func (b Batch) ID(i int) string { return b.page().Results[i].ID.String() }

// Table returns the name of the results' table: the campaign's name or, under a driver,
// NAME_FUNCTION.
func (b Batch) Table() string {
	if b.page().Table == nil {
		return ""
	}
	return b.page().Table.Name
}

// Columns returns the table's columns. A later batch may have more, or wider types.
func (b Batch) Columns() []Column {
	if b.page().Table == nil {
		return nil
	}
	columns := make([]Column, len(b.page().Table.Columns))
	for i, c := range b.page().Table.Columns {
		columns[i] = Column{Name: c.Name, Type: string(c.Type), Param: c.Param}
	}
	return columns
}

// Params fills the struct or map that v points to from the ith result's parameters. Fields
// are named as for a task function. A column with no field is ignored, null gives the zero
// value, and a value that its field cannot hold is an error.
func (b Batch) Params(i int, v any) error {
	return b.withPlace(i, codec.DecodeMap(b.fields(i, true), v, false))
}

// Result is like [Batch.Params] for the result's own fields. Where the task function returns
// one value, v may also point to a variable of that type.
func (b Batch) Result(i int, v any) error {
	fields := b.fields(i, false)
	if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && !p.IsNil() && isOneValue(p.Type().Elem()) && fields.Len() == 1 {
		holder := reflect.New(reflect.MapOf(reflect.TypeFor[string](), p.Type().Elem()))
		if err := codec.DecodeMap(fields, holder.Interface(), false); err != nil {
			return b.withPlace(i, err)
		}
		for _, only := range holder.Elem().Seq2() {
			p.Elem().Set(only)
		}
		return nil
	}
	return b.withPlace(i, codec.DecodeMap(fields, v, false))
}

func isOneValue(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	k := t.Kind()
	return k != reflect.Struct && k != reflect.Map && k != reflect.Interface || t == reflect.TypeFor[time.Time]() || codec.IsArray(t)
}

// fields returns the parameters or the result fields as a map by name.
func (b Batch) fields(i int, params bool) value.Value {
	rest, n := b.page().Results[i].Cells, 0
	items := make([]byte, 0, 2*len(rest))
	for _, c := range b.page().Table.Columns {
		var cell value.Value
		cell, rest, _ = value.Next(rest)
		if c.Param == params {
			items = value.AppendValue(value.AppendText(items, c.Name), cell)
			n++
		}
	}
	return append(value.AppendMap(nil, n), items...)
}

func (b Batch) withPlace(i int, err error) error {
	if err != nil {
		return fmt.Errorf("result %d of %s: %w", b.Seq(i), b.Table(), err)
	}
	return nil
}
