package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// objects is a table whose rows name their cells: JSON objects or YAML maps.
type objects struct {
	*Table
	rows    func(objectVisitor) error
	index   map[string]int
	guesses []literal.Guess
	lastRow []int64 // for each column, the last row that had its key

	nonFinite map[int]string // by column: a cell such as "NaN", which its guess has not seen
}

type objectVisitor = func(line int, row value.Value) error

// maxYAML bounds a YAML table, which the library can only parse whole.
const maxYAML = 2 << 20

func (t *Table) openYAML() error {
	text, err := io.ReadAll(io.LimitReader(t.file.Reader(), maxYAML+1))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", t.file.Name, err)
	}
	if len(text) > maxYAML {
		return fmt.Errorf("%s is larger than the limit of %d MiB for a YAML table; save it as CSV or JSON Lines", t.file.Name, maxYAML>>20)
	}
	rows, err := config.ParseRows(t.file.Name, string(text))
	if err != nil {
		return err
	}
	return t.openRows(rows)
}

func (t *Table) openRows(rows []config.Row) error {
	return t.openObjects(func(visit objectVisitor) error {
		for _, row := range rows {
			if err := visit(row.Line, row.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachJSON visits the objects of a list, or those that stand one after another.
func (t *Table) eachJSON(visit objectVisitor) error {
	in := &objectReader{Table: t, in: t.file.Reader(), line: 1}
	count, first, onlyNested := 0, 0, false
	err := in.each(func(line int, row value.Value) error {
		count++
		if count == 1 {
			first, onlyNested = line, row.Len() > 0
			for _, cell := range row.Entries() {
				onlyNested = onlyNested && cell.Type() == value.JSON
			}
		}
		return visit(line, row)
	})
	if err == nil && count == 1 && !in.listed && onlyNested && strings.EqualFold(filepath.Ext(t.options.Path), ".json") {
		return t.errorf(first, `this is one object of lists or maps, not a list of rows; write [{"a": 1}, {"a": 2}] (pandas: orient="records"), or if it is one row put it in [ ]`)
	}
	return err
}

func (t *Table) openObjects(rows func(objectVisitor) error) error {
	o := &objects{Table: t, rows: rows, index: map[string]int{}, nonFinite: map[int]string{}}
	t.each = o.read
	entries, uneven := 0, 0
	err := rows(func(line int, row value.Value) error {
		t.Len++
		if t.Len == 1 {
			t.Header, entries = line, row.Len()
		}
		for key, cell := range row.Entries() {
			if err := o.observe(line, key, cell); err != nil {
				return err
			}
		}
		if row.Len() != entries || len(t.Columns) != entries {
			uneven = cmp.Or(uneven, line)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case t.Len > 0 && len(t.Columns) == 0:
		return t.errorf(t.Header, "the objects have no keys; give each its parameters")
	case uneven != 0 && t.file != nil: // in a config, that is the usual way to write rows
		t.notef(uneven, "this row's keys are not those of the first; a key that a row lacks is null in it")
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; c.Type == value.Unknown {
			c.Type = o.chooseType(i)
		}
	}
	return nil
}

func (o *objects) observe(line int, key []byte, cell value.Value) error {
	i, known := o.index[string(key)]
	if !known {
		name := parameterName(string(key))
		if slices.ContainsFunc(o.Columns, func(c value.Column) bool { return c.Name == name }) {
			return o.errorf(line, "the keys %q and %q would both be the parameter %[1]q; rename or remove one", name, "_"+name)
		}
		if err := o.checkName(line, name); err != nil {
			return err
		}
		i = len(o.Columns)
		if i == config.MaxParams {
			return o.tooWide(line)
		}
		o.index[string(key)] = i
		o.Columns = append(o.Columns, value.Column{Name: name, Type: o.options.Types[name]})
		o.guesses, o.lastRow = append(o.guesses, literal.Guess{}), append(o.lastRow, 0)
	}
	if o.lastRow[i] == o.Len {
		return o.errorf(line, "this row has the key %q twice; remove one", key)
	}
	o.lastRow[i] = o.Len
	if cell.Kind() == value.KindText && o.Columns[i].Type == value.Unknown {
		if isCellError(cell.Data()) {
			return o.cellError(firstCell{line, cell.String()}, o.Columns[i].Name)
		}
		if isExportedFloat(cell.Data()) {
			o.nonFinite[i] = cell.String()
			return nil
		}
	}
	o.guesses[i].Add(longIntAsText(cell))
	return nil
}

// isExportedFloat recognises the floats that JSON lacks, which an export writes as strings.
func isExportedFloat(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// chooseType returns the type of a column that "types" leaves open.
func (o *objects) chooseType(i int) value.Type {
	guess := &o.guesses[i]
	if text, ok := o.nonFinite[i]; ok {
		if guess.Type().IsNumber() {
			return value.Float
		}
		guess.Add(value.AppendText(nil, text))
	}
	if guess.Mixed() {
		o.notef(o.Header, "%q is text in some rows, so it is read as text in all; to keep each value as it is, set types: {%[1]s: json}", o.Columns[i].Name)
	}
	return guess.Type()
}

// longIntAsText gives back as text a whole number that was too long for 64 bits, and so read as a float.
func longIntAsText(cell value.Value) value.Value {
	if cell.Kind() != value.KindFloat {
		return cell
	}
	var room [64]byte
	if typed := cell.AppendPlain(room[:0]); len(typed) > 18 && len(bytes.Trim(typed, "-0123456789")) == 0 {
		return value.AppendTextBytes(nil, typed)
	}
	return cell
}

func (o *objects) read(visit Visitor) error {
	values := make([]value.Value, len(o.Columns))
	return o.rows(func(line int, row value.Value) (err error) {
		for i := range values {
			values[i] = value.AppendNull(values[i][:0])
		}
		for key, cell := range row.Entries() {
			i := o.index[string(key)]
			values[i], err = literal.Convert(values[i][:0], longIntAsText(cell), o.Columns[i].Type)
			if err != nil {
				return o.errorf(line, "column %q: %w", key, err)
			}
		}
		return visit(line, values)
	})
}

const noComments = "JSON has no comments; remove this one"

// An objectReader cuts the objects out of a file, so that only one is in memory at a time.
type objectReader struct {
	*Table
	in           *bufio.Reader
	line         int
	listed, open bool // a list was met; it has not been closed
	text, parsed []byte
}

func (r *objectReader) each(visit objectVisitor) error {
	for {
		c, _, err := r.in.ReadRune()
		switch {
		case errors.Is(err, io.EOF) && r.open:
			return r.errorf(r.line, "the list is never closed, so the file may be cut short; end it with ]")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return r.errorf(r.line, "%w", err)
		case c == '\n':
			r.line++
		case c == ' ' || c == '\t' || c == ',' || c == '\u00a0':
		case c == '[' && !r.open, c == ']' && r.open:
			r.listed, r.open = true, !r.open
		case c == '/' || c == '#':
			return r.errorf(r.line, noComments)
		case c != '{':
			return r.errorf(r.line, `each row must be a JSON object, such as {"a": 1}, but this one starts with %q; if the file is not JSON, set table_format: csv`, c)
		default:
			line := r.line
			if err := r.object(); err != nil {
				return err
			}
			if err := visit(line, r.parsed); err != nil {
				return err
			}
		}
	}
}

// object parses the object whose opening brace has just been read.
func (r *objectReader) object() error {
	start := r.line
	r.text = append(r.text[:0], '{')
	for depth, quoted, escaped := 1, false, false; depth > 0 && len(r.text) <= file.MaxLine; {
		c, err := r.in.ReadByte()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return r.errorf(r.line, "%w", err)
		}
		r.text = append(r.text, c)
		switch {
		case c == '\n':
			r.line++
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	var err error
	r.parsed, _, err = value.ParseJSON(r.parsed[:0], r.text, true)
	syntax, bad := errors.AsType[*value.SyntaxError](err)
	switch {
	case len(r.text) > file.MaxLine && (!bad || syntax.Offset > file.MaxLine-64):
		return r.tooLong(start)
	case bad:
		before := bytes.TrimRight(r.text[:syntax.Offset], "\n")
		line := start + bytes.Count(before, []byte("\n"))
		switch rest := r.text[syntax.Offset:]; {
		case bytes.IndexAny(rest, "/#") == 0:
			return r.errorf(start+bytes.Count(r.text[:syntax.Offset], []byte("\n")), noComments)
		case bytes.IndexAny(rest, "]}") == 0 && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
			return r.errorf(line, "JSON allows no comma before %c; remove it", rest[0])
		}
		return r.errorf(line, "not valid JSON: expected %s after %q", syntax.Want, before[max(0, len(before)-20):])
	case err != nil:
		return r.errorf(start, "%w", err)
	}
	return nil
}
