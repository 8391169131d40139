package sqlstore

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/farmrun/farmrun/internal/value"
)

// maxName is where PostgreSQL cuts a name. SQLite follows, so that a query suits both.
const maxName = 63

// The bookkeeping columns that results and failures share, in the order of their cells.
var metaFields = []Field{
	{"_id", ID}, {"_position", value.Int}, {"_replicate", value.Int}, {"_started", value.Time},
	{"_seconds", value.Float}, {"_run", Small}, {"_rank", Small}, {"_attempts", Small},
}

// Indexes into metaFields. A table's own bookkeeping starts at metaEnd.
const (
	metaID = iota
	metaPosition
	metaReplicate
	metaStarted
	metaSeconds
	metaRun
	metaRank
	metaAttempts
	metaEnd
)

var (
	seqField     = Field{"_seq", value.Int}
	encodedField = Field{"_result", value.Bytes}
	// signsField lists the columns whose 0 is -0, in a database that cannot tell them apart.
	signsField = Field{"_minus_zero", value.Text}
	// nansField lists by name the columns whose NULL is NaN, as JSON. catalog.NaNs has its name.
	nansField = Field{"_nan", value.Text}
	// shapesField maps the name of a column whose array is empty to its shape. catalog.Shapes has its name.
	shapesField   = Field{"_shape", value.JSON}
	functionField = Field{"_function", value.Text}
	fromField     = Field{"_from", value.Int}
	roundField    = Field{"_round", value.Int}
	outField      = Field{"_out", value.Text}
	failureFields = []Field{{"kind", value.Text}, {"error", value.Text}, {"stderr", value.Text}, {"host", value.Text}}
)

func cleanName(name string) string {
	clean, _ := value.CleanText([]byte(name))
	return string(clean)
}

// spell writes each character that the database's encoding lacks as JSON would, such as \u20ac.
// It is for farmrun's own records, which must be stored whatever they quote. JSON keeps its meaning.
func (d *Dialect) spell(text string) string {
	text = cleanName(text)
	if d.Holds == nil {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if d.Holds(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// fit joins a name and a suffix. If they are too long it cuts the name and adds its hash.
func fit(name, suffix string) string {
	if len(name)+len(suffix) <= maxName {
		return name + suffix
	}
	sum := sha256.Sum256([]byte(name))
	suffix = fmt.Sprintf("_%x%s", sum[:4], suffix)
	return strings.ToValidUTF8(name[:maxName-len(suffix)], "") + suffix
}

// A namespace hands out names that the database tells apart.
type namespace struct {
	foldsCase bool
	taken     map[string]bool
}

func (d *Dialect) namespace(taken ...string) *namespace {
	n := &namespace{foldsCase: d.FoldsCase, taken: map[string]bool{}}
	for _, name := range taken {
		n.take(name)
	}
	return n
}

// columnNames returns a namespace in which bookkeeping has its names.
func (d *Dialect) columnNames(more ...Field) *namespace {
	n := d.namespace(d.Reserved...)
	for _, f := range slices.Concat(metaFields, []Field{seqField, encodedField, signsField, nansField, functionField}, more) {
		n.take(f.Name)
	}
	return n
}

func (n *namespace) key(name string) string {
	if !n.foldsCase {
		return name
	}
	return strings.Map(func(r rune) rune { // SQLite folds only ASCII
		if r >= 'A' && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

func (n *namespace) has(name string) bool { return n.taken[n.key(name)] }

// take reports whether the name was free.
func (n *namespace) take(name string) bool {
	free := !n.has(name)
	n.taken[n.key(name)] = true
	return free
}

// distinct takes the first free one of name+suffix, name+suffix_2, name+suffix_3 and so on.
func (n *namespace) distinct(name, suffix string) string {
	candidate := fit(name, suffix)
	for i := 2; !n.take(candidate); i++ {
		candidate = fit(name, fmt.Sprintf("%s_%d", suffix, i))
	}
	return candidate
}

// freeName returns a name for a bookkeeping column that a user's column may have come before.
func (c *catalog) freeName(d *Dialect, name string) string {
	names := d.namespace()
	for _, s := range c.shapes() {
		for _, field := range s.fields {
			names.take(field.Name)
		}
	}
	return names.distinct(name, "")
}

// nameColumns gives the table's new columns their names in SQL. Those that can have their own
// names get them first, so that none is pushed aside by a name that was made up.
func (d *Dialect) nameColumns(c *catalog, t *layout) {
	reserved, names, params := d.columnNames(c.Usage...), d.columnNames(c.Usage...), d.namespace()
	if c.Definition.Stage != "" {
		names.take(fromField.Name)
	}
	names.take(c.NaNs)
	names.take(c.Shapes)
	names.take(c.Stderr)
	names.take(c.Round)
	for _, col := range t.Columns {
		names.take(col.SQL) // that of a new column is empty, which no column may be called
		if col.Param {
			params.take(col.Name)
		}
	}
	for i := range t.Columns {
		if col := &t.Columns[i]; col.SQL == "" && len(col.Name) <= maxName && d.spell(col.Name) == col.Name && names.take(col.Name) {
			col.SQL = col.Name
		}
	}
	for i := range t.Columns {
		switch col := &t.Columns[i]; {
		case col.SQL != "":
		case col.Name == "":
			col.SQL = names.distinct("unnamed", "")
		case col.Param && reserved.has(col.Name):
			col.SQL = names.distinct(col.Name, "_param")
		case !col.Param && (reserved.has(col.Name) || params.has(col.Name)):
			col.SQL = names.distinct(d.spell(col.Name), "_result")
		default:
			col.SQL = names.distinct(d.spell(col.Name), "")
		}
	}
	d.nameFailureColumns(c, t)
}

func (d *Dialect) nameFailureColumns(c *catalog, t *layout) {
	reserved, names := d.columnNames(failureFields...), d.columnNames(failureFields...)
	names.take(c.NaNs)
	names.take(c.Shapes)
	for _, f := range c.failureParams() {
		names.take(f.Name)
	}
	for i := range t.Columns {
		switch col := &t.Columns[i]; {
		case !col.Param || col.FailureSQL != "":
		case reserved.has(col.SQL):
			col.FailureSQL = names.distinct(col.SQL, "_param")
		default:
			col.FailureSQL = names.distinct(col.SQL, "")
		}
	}
}

// tableName returns a name, made from the campaign's, that none of its tables has.
func (d *Dialect) tableName(c *catalog, name, suffix string) string {
	name = cleanName(name)
	if d.ReservedPrefix != "" && strings.HasPrefix(strings.ToLower(name+suffix), d.ReservedPrefix) {
		name = "_" + name
	}
	return d.namespace(c.tableNames()...).distinct(name, suffix)
}
