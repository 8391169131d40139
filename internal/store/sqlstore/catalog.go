package sqlstore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A catalog is the part of a campaign that seldom changes. It is stored as JSON.
type catalog struct {
	Definition store.Definition      `json:"definition"`
	Tables     []*layout             `json:"tables"`
	Failures   string                `json:"failures"`             // their table, made with the first of the others
	Signs      bool                  `json:"signs,omitempty"`      // the tables have signsField
	NaNs       string                `json:"nans,omitempty"`       // the name of nansField, if the tables have it
	Shapes     string                `json:"shapes,omitempty"`     // likewise of shapesField
	FailedOut  bool                  `json:"failed_out,omitempty"` // the failures have outField
	From       bool                  `json:"from,omitempty"`       // the tables have fromField
	Usage      []Field               `json:"usage,omitempty"`      // the columns of a store.Usage, if the tables have them
	Stderr     string                `json:"stderr,omitempty"`     // the name of the column for a Usage's, if the results have it
	Round      string                `json:"round,omitempty"`      // likewise of roundField, if a driver's results have it
	Stale      map[string]staleTable `json:"stale,omitempty"`      // by the table of results; never changed in place
	Sweep      string                `json:"sweep"`
	Total      int64                 `json:"total"`
	Forgets    int64                 `json:"forgets"`
	Rewrites   int64                 `json:"rewrites"`
}

// A layout describes a table of results. Columns are only ever appended, so an index lasts.
type layout struct {
	Function string   `json:"function"`
	Name     string   `json:"name"`
	Driven   bool     `json:"driven"`
	Columns  []column `json:"columns"`
}

type column struct {
	store.Column
	Order int `json:"order,omitempty"` // its place as last declared, from 1
}

func (c *catalog) clone() *catalog {
	next := *c
	next.Tables = make([]*layout, len(c.Tables))
	for i, t := range c.Tables {
		copied := *t
		copied.Columns = slices.Clone(t.Columns)
		next.Tables[i] = &copied
	}
	return &next
}

func cloneDefinition(d store.Definition) store.Definition {
	d.Params, d.Assume, d.Shared = slices.Clone(d.Params), maps.Clone(d.Assume), maps.Clone(d.Shared)
	return d
}

// tableNames lists the tables of results, and then that of the failures.
func (c *catalog) tableNames() []string {
	var names []string
	for _, t := range c.Tables {
		names = append(names, t.Name)
	}
	if c.Failures != "" {
		names = append(names, c.Failures)
	}
	return names
}

// ownTables is tableNames, less the tables that were dropped or replaced.
func (c *catalog) ownTables(present map[string]presence) []string {
	return slices.DeleteFunc(c.tableNames(), func(table string) bool { return present[table] != ours })
}

func (c *catalog) failureParams() []Field {
	var fields []Field
	for _, t := range c.Tables {
		for _, col := range t.Columns {
			if col.FailureSQL != "" {
				fields = append(fields, Field{col.FailureSQL, col.Type})
			}
		}
	}
	return fields
}

// table returns the table for a signature's records, and adds it if need be. A sweep keeps
// its table when its function is renamed.
func (c *catalog) table(d *Dialect, campaign string, sig *store.Signature) *layout {
	for _, t := range c.Tables {
		if t.Driven == sig.Driven && (!t.Driven || t.Function == sig.Function) {
			return t
		}
	}
	if c.Failures == "" {
		c.Failures = d.tableName(c, campaign, "_failures")
	}
	if sig.Driven {
		campaign += "_" + sig.Function
	}
	t := &layout{Function: sig.Function, Driven: sig.Driven, Name: d.tableName(c, campaign, "")}
	c.Tables = append(c.Tables, t)
	return t
}

// lookup returns the table that a query means.
func (c *catalog) lookup(function string) (*layout, error) {
	var found []*layout
	var functions []string
	for _, t := range c.Tables {
		functions = append(functions, t.Function)
		if function == "" || t.Function == function {
			found = append(found, t)
		}
	}
	if len(found) > 1 { // a campaign may have been a sweep before it had a driver
		found = slices.DeleteFunc(found, func(t *layout) bool { return t.Driven != c.Definition.Driven })
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(c.Tables) == 0:
		return nil, store.ErrNoCampaign
	case function == "":
		return nil, fmt.Errorf("the campaign has a table for each of its functions; choose one of %s", strings.Join(functions, ", "))
	}
	return nil, fmt.Errorf("the campaign has no function %q; it has %s", function, strings.Join(functions, ", "))
}

// checkWidth refuses a table with too many columns.
func (c *catalog) checkWidth(t *layout) error {
	name, n := t.Name, len(t.Columns)
	if n <= store.MaxColumns {
		name, n = c.Failures, len(c.failureParams())
	}
	if n <= store.MaxColumns {
		return nil
	}
	return fmt.Errorf("table %q would have %d parameters and result fields, and the limit is %d; put them in a list or a map, which is one column",
		name, n, store.MaxColumns)
}

// index returns the index of a column, and adds it, with no type or SQL name, if need be.
func (t *layout) index(name string, param bool) int {
	name = cleanName(name)
	i := slices.IndexFunc(t.Columns, func(c column) bool { return c.Name == name && c.Param == param })
	if i >= 0 {
		return i
	}
	t.Columns = append(t.Columns, column{Column: store.Column{Column: value.Column{Name: name}, Param: param}})
	return len(t.Columns) - 1
}

// exportOrder returns the indexes of the columns in the order of store.Table.Columns.
func (t *layout) exportOrder(paramsOnly bool) []int {
	var order []int
	for i, col := range t.Columns {
		if col.Param || !paramsOnly {
			order = append(order, i)
		}
	}
	last := func(b bool) int {
		if b {
			return 1
		}
		return 0
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &t.Columns[i], &t.Columns[j]
		return cmp.Or(last(!a.Param)-last(!b.Param), last(a.Order == 0)-last(b.Order == 0),
			a.Order-b.Order, strings.Compare(a.Name, b.Name))
	})
	return order
}

// A shape is the fields in which one function's results, or its failures, are written and
// read: metaFields, the table's own bookkeeping, and from first on the user's columns.
type shape struct {
	*layout
	failures    bool
	table       string
	fields      []Field
	first       int
	columns     []int // for each field from first on, its index in the layout
	signs       int   // the index of signsField, or 0
	nans        int   // the index of nansField, or 0
	emptyShapes int   // the index of shapesField, or 0
	from        int   // the index of fromField or roundField, or 0
	out         int   // the index of outField, or 0
	stderr      int   // the index of catalog.Stderr, or 0
	usage       int   // the index of the first of catalog.Usage, or 0
}

func (c *catalog) shape(t *layout, failures bool) *shape {
	s := &shape{layout: t, failures: failures, table: t.Name, fields: slices.Clone(metaFields), columns: t.exportOrder(failures)}
	switch {
	case failures:
		s.table, s.fields = c.Failures, append(append(s.fields, failureFields...), functionField)
	case t.Driven:
		s.fields = append(s.fields, seqField, encodedField)
	default:
		s.fields = append(s.fields, seqField)
	}
	if c.Signs {
		s.signs, s.fields = len(s.fields), append(s.fields, signsField)
	}
	if c.NaNs != "" {
		s.nans, s.fields = len(s.fields), append(s.fields, Field{c.NaNs, nansField.Type})
	}
	if c.Shapes != "" {
		s.emptyShapes, s.fields = len(s.fields), append(s.fields, Field{c.Shapes, shapesField.Type})
	}
	if c.From {
		s.from, s.fields = len(s.fields), append(s.fields, fromField)
	} else if c.Round != "" && t.Driven && !failures {
		s.from, s.fields = len(s.fields), append(s.fields, Field{c.Round, roundField.Type})
	}
	if c.Stderr != "" && !failures {
		s.stderr, s.fields = len(s.fields), append(s.fields, Field{c.Stderr, value.Text})
	}
	if c.FailedOut && failures {
		s.out, s.fields = len(s.fields), append(s.fields, outField)
	}
	if c.Usage != nil {
		s.usage, s.fields = len(s.fields), append(s.fields, c.Usage...)
	}
	s.first = len(s.fields)
	for _, i := range s.columns {
		f := Field{t.Columns[i].SQL, t.Columns[i].Type}
		if failures {
			f.Name = t.Columns[i].FailureSQL
		}
		s.fields = append(s.fields, f)
	}
	return s
}

// shapes returns the shapes of all results and failures.
func (c *catalog) shapes() []*shape {
	var all []*shape
	for _, t := range c.Tables {
		all = append(all, c.shape(t, false), c.shape(t, true))
	}
	return all
}

func (c *catalog) describeTable(t *layout, paramsOnly bool) store.Table {
	out := store.Table{Function: t.Function, Name: t.Name, Driven: t.Driven, Stage: c.Definition.Stage != "", Failures: c.Failures, Measured: c.Usage != nil}
	for _, i := range t.exportOrder(paramsOnly) {
		out.Columns = append(out.Columns, t.Columns[i].Column)
	}
	return out
}

// FieldList returns the fields' names for a statement.
func FieldList(fields []Field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = store.Quote(f.Name)
	}
	return strings.Join(names, ", ")
}

// FieldTypes returns the fields' types.
func FieldTypes(fields []Field) []value.Type {
	types := make([]value.Type, len(fields))
	for i, f := range fields {
		types[i] = f.Type
	}
	return types
}
