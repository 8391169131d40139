package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

// delimited is a table whose cells are text between delimiters.
type delimited struct {
	*Table
	delimiter byte
	header    []string // as in the file, with "" over a column that has no name
	namedBy   string   // where the names come from, for messages
	from      int      // the line of the header, or with none that of the first row
	hasHeader bool
	columns   []*column
	noted     []string // the kinds of skipping that have a notice
}

func (t *Table) openCSV() error {
	l, err := t.findLayout()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	d := &delimited{Table: t, delimiter: l.delimiter, header: l.rows[l.header].cells, hasHeader: true}
	t.Header = l.rows[l.header].line
	t.each = d.read
	d.from = t.Header
	d.namedBy = fmt.Sprintf("the header on line %d", t.Header)
	if t.options.Columns != nil {
		d.header = t.options.Columns
		d.namedBy = "table_columns"
		d.from = l.from
		d.hasHeader = t.options.Header != 0
	} else if l.header > 0 {
		t.notef(t.Header, "this line is read as the header, and what is above it as a title; if that is wrong, set table_header")
	}
	if err := d.nameColumns(); err != nil {
		return err
	}
	var firstRow, total int
	var comment firstCell
	onlyComments := true
	err = d.rows(func(s *splitter) error {
		line, cells := s.line, s.cells
		t.Len++
		if s.comment {
			comment.see(line, cells[0])
		}
		onlyComments = onlyComments && s.comment
		firstRow = cmp.Or(firstRow, line)
		total = 0
		if isTotal(cells) {
			total = line
		}
		for _, c := range d.columns {
			c.observe(line, cells[c.at])
		}
		return nil
	})
	if err != nil {
		return err
	}
	if comment.seen() && !onlyComments && t.options.Comments == config.CommentsUnset {
		return t.errorf(comment.line, "this row starts with %q, so it may be commented out; set table_comments to true to skip such rows, or to false to run them", comment.text)
	}
	d.settleRowNames()
	if err := errors.Join(d.checkUnits(firstRow), d.checkTotal(total)); err != nil {
		return err
	}
	return d.chooseTypes()
}

func (d *delimited) nameColumns() error {
	names := slices.Clone(d.header)
	names[0] = strings.TrimPrefix(names[0], "# ") // as NumPy writes a header
	for at, name := range names {
		name = strings.TrimSpace(strings.ReplaceAll(name, "\n", " "))
		if name == "" {
			d.header[at] = ""
			continue
		}
		name = parameterName(string(literal.Unguard([]byte(name))))
		if err := d.checkName(d.Header, name); err != nil {
			return err
		}
		if i := slices.IndexFunc(d.columns, func(c *column) bool { return c.name == name }); i >= 0 {
			return d.errorf(d.Header, "columns %d and %d are both named %q; rename or remove one", d.columns[i].at+1, at+1, name)
		}
		d.columns = append(d.columns, &column{name: name, at: at, declared: d.options.Types[name]})
	}
	switch {
	case len(d.columns) > config.MaxParams:
		return d.tooWide(d.Header)
	case len(d.columns) == 0:
		return d.errorf(d.Header, "the header names no column; name them, or set table_header")
	case d.header[0] == "":
		d.columns = slices.Insert(d.columns, 0, &column{name: rowNames, declared: d.options.Types[rowNames]})
	}
	return nil
}

// settleRowNames drops an unnamed first column that only numbers the rows, or is empty.
func (d *delimited) settleRowNames() {
	switch c := d.columns[0]; {
	case d.header[0] != "":
	case c.notDigits:
		d.notef(d.Header, "the first column has no name, so it is read as the row names that pandas and R write: the parameter %q", c.name)
	default:
		if c.filled {
			d.notef(d.Header, "the first column has no name, so it is skipped as the row numbers that pandas and R write; to keep it, name it")
		}
		d.columns = d.columns[1:]
	}
}

// rows visits the rows that hold data, each with at least the header's named cells.
func (d *delimited) rows(visit func(*splitter) error) error {
	s, err := d.split(d.delimiter, d.from)
	if err != nil {
		return err
	}
	if d.hasHeader {
		err = s.next()
	}
	s.skipComments = d.options.Comments == config.CommentsSkipped
	for err == nil {
		err = s.next()
		if err != nil || d.skips(s.line, s.cells) {
			continue
		}
		err = d.checkRow(s.line, s.cells)
		if err == nil {
			err = visit(s)
		} else if s.comment {
			err = fmt.Errorf("%w; if this line is a comment, set table_comments: true", err)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (d *delimited) skips(line int, cells [][]byte) bool {
	width := used(d.header)
	switch {
	case used(cells) == 0:
	case bytes.HasPrefix(cells[0], []byte("#")) && width > 1 && (len(cells) < width || used(cells) == 1 && bytes.HasPrefix(cells[0], []byte("# "))),
		d.delimiter == ' ' && string(cells[0]) == "#":
		d.noteOnce(line, "this line, and any like it, is skipped as a comment")
	case width > 1 && slices.EqualFunc(cells, d.header, func(cell []byte, name string) bool { return string(cell) == name }):
		d.noteOnce(line, "this line repeats the header, and is skipped")
	default:
		return false
	}
	return true
}

func (d *delimited) checkRow(line int, cells [][]byte) error {
	if width := used(d.header); len(cells) < width {
		return d.errorf(line, "this row has %d of the %d cells that %s names; add the missing ones, even if empty, or remove the row", len(cells), width, d.namedBy)
	}
	if n := used(cells); n > len(d.header) {
		remedy := "put a cell that holds the delimiter in double quotes"
		if d.delimiter == ',' && len(d.header) == 1 {
			remedy += ", or for numbers such as 1,5 set table_decimal: comma"
		}
		if d.options.Columns != nil {
			return d.errorf(line, "this row has %d cells, but table_columns has %d; name each column, or %s", n, len(d.header), remedy)
		}
		return d.errorf(line, "this row has %d cells, but %s has %d; name each column, R's row names too, or %s; if that line is not the header, set table_header", n, d.namedBy, len(d.header), remedy)
	}
	for at, name := range d.header[:min(len(d.header), len(cells))] {
		if at > 0 && name == "" && len(cells[at]) > 0 {
			return d.errorf(line, "column %d has a value but no name in %s; name it or remove it; if that line is not the header, set table_header", at+1, d.namedBy)
		}
	}
	return nil
}

func (d *delimited) noteOnce(line int, text string) {
	if !slices.Contains(d.noted, text) {
		d.noted = append(d.noted, text)
		d.notef(line, "%s", text)
	}
}

func (d *delimited) read(visit Visitor) error {
	values := make([]value.Value, len(d.columns))
	return d.rows(func(s *splitter) (err error) {
		line, cells := s.line, s.cells
		for i, c := range d.columns {
			values[i], err = c.appendCell(values[i][:0], cells[c.at])
			if err != nil {
				return d.errorf(line, "column %q: %w", c.name, err)
			}
		}
		return visit(line, values)
	})
}

// Spreadsheets often have units under the header and totals at the foot. Neither is a task.

// checkUnits refuses a first row that has words over what are otherwise numbers.
func (d *delimited) checkUnits(firstRow int) error {
	var worded []*column
	for _, c := range d.columns {
		switch {
		case c.numbers == d.Len:
			return nil
		case c.word.line == firstRow && c.words == 1 && c.numbers > 1 && !looksNumeric(c.word.text):
			worded = append(worded, c)
		}
	}
	if len(worded) == 0 || len(worded) == 1 && strings.IndexAny(worded[0].word.text, "([") != 0 {
		return nil
	}
	c := worded[0]
	return d.errorf(firstRow, "this row looks like units or a second header, with %q above the numbers of column %q; remove it, or if it is a case set types: {%[2]s: text}", c.word.text, c.name)
}

func isTotal(cells [][]byte) bool {
	i := slices.IndexFunc(cells, func(cell []byte) bool { return len(cell) > 0 })
	switch string(bytes.ToLower(bytes.TrimSuffix(cells[i], []byte(":")))) {
	case "total", "totals", "grand total", "sum", "summe", "gesamt":
		return true
	}
	return false
}

// checkTotal refuses a last row that is labelled a total and is one. The line is 0 if it has no such label.
func (d *delimited) checkTotal(line int) error {
	for _, c := range d.columns {
		if line != 0 && c.numbers > 2 && c.last != 0 && math.Abs(c.sum-2*c.last) <= 1e-3*math.Abs(c.last) {
			return d.errorf(line, "this row holds the total of column %q, not a case; remove it, or if it is a case move it up", c.name)
		}
	}
	return nil
}
