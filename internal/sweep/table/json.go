package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// objects is a table of JSON objects, in a list or one after another.
type objects struct {
	*Table
	index   map[string]int
	guesses []literal.Guess
	lastRow []int64 // for each column, the last row that had its key
}

func (t *Table) openJSON() error {
	o := &objects{Table: t, index: map[string]int{}}
	t.each = o.read
	entries, uneven, onlyNested := 0, 0, true
	in := &objectReader{Table: t, in: t.file.Reader(), line: 1}
	err := in.each(func(line int, row value.Value) error {
		t.Len++
		if t.Len == 1 {
			t.Header, entries = line, row.Len()
		}
		for key, cell := range row.Entries() {
			if err := o.observe(line, key, cell); err != nil {
				return err
			}
			onlyNested = onlyNested && cell.Type() == value.JSON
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
	case t.Len == 1 && !in.listed && onlyNested && strings.EqualFold(filepath.Ext(t.options.Path), ".json"):
		return t.errorf(t.Header, `this is one object of lists or maps, not a list of rows; write [{"a": 1}, {"a": 2}] (pandas: orient="records"), or if it is one row put it in [ ]`)
	case uneven != 0:
		t.notef(uneven, "this row's keys are not those of the first; a key that a row lacks is null in it")
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; c.Type == value.Unknown {
			c.Type = o.guesses[i].Type()
			if o.guesses[i].Mixed() {
				t.notef(t.Header, "%q is text in some rows, so it is read as text in all; to keep each value as it is, set types: {%[1]s: json}", c.Name)
			}
		}
	}
	return nil
}

func (o *objects) observe(line int, key []byte, cell value.Value) error {
	i, known := o.index[string(key)]
	if !known {
		name := string(key)
		if err := o.checkName(line, name); err != nil {
			return err
		}
		i = len(o.Columns)
		if i == config.MaxParams {
			return o.tooWide(line)
		}
		o.index[name] = i
		o.Columns = append(o.Columns, value.Column{Name: name, Type: o.options.Types[name]})
		o.guesses, o.lastRow = append(o.guesses, literal.Guess{}), append(o.lastRow, 0)
	}
	if o.lastRow[i] == o.Len {
		return o.errorf(line, "this row has the key %q twice; remove one", key)
	}
	o.lastRow[i] = o.Len
	o.guesses[i].Add(longIntAsText(cell))
	return nil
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
	in := &objectReader{Table: o.Table, in: o.file.Reader(), line: 1}
	return in.each(func(line int, row value.Value) (err error) {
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

// An objectReader cuts the objects out of a file, so that only one is in memory at a time.
type objectReader struct {
	*Table
	in           *bufio.Reader
	line         int
	listed, open bool // a list was met; it has not been closed
	text, parsed []byte
}

func (r *objectReader) each(visit func(line int, row value.Value) error) error {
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
		return r.errorf(start+bytes.Count(before, []byte("\n")), "not valid JSON: expected %s after %q", syntax.Want, before[max(0, len(before)-20):])
	case err != nil:
		return r.errorf(start, "%w", err)
	}
	return nil
}
