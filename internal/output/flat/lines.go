package flat

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A lineWriter writes CSV or JSON Lines. It never ends a write inside a line.
type lineWriter struct {
	*layout
	out     io.Writer
	limit   int
	raw     bool
	keys    [][]byte // for JSON Lines: what comes before each value
	buf     []byte
	scratch []byte
}

func newLineWriter(w io.Writer, format string, t *store.Table, o Options) *lineWriter {
	l := &lineWriter{layout: newLayout(t, o), out: w, limit: cmp.Or(o.MaxWrite, 256<<10), raw: o.Raw}
	if format == JSONL {
		for _, name := range l.distinctNames() {
			l.keys = append(l.keys, append(value.QuoteJSON([]byte{','}, []byte(name)), ':'))
		}
		l.keys[0][0] = '{'
	} else if !o.NoHeader {
		for _, c := range l.columns {
			name, _ := value.CleanText([]byte(c.Name))
			l.buf = append(appendField(l.buf, name, !l.raw), ',')
		}
		l.buf[len(l.buf)-1] = '\n'
	}
	return l
}

// appendRow appends one row, with its newline.
func (l *lineWriter) appendRow(dst []byte, r *store.Row) []byte {
	if l.keys != nil {
		for i, cell := range l.cellsOf(r) {
			dst = appendJSON(append(dst, l.keys[i]...), cell)
		}
		return append(dst, '}', '\n')
	}
	start := len(dst)
	for i, cell := range l.cellsOf(r) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = l.appendCSV(dst, cell)
	}
	if len(dst) == start { // readers skip a blank line, and would lose the row
		dst = append(dst, '"', '"')
	}
	return append(dst, '\n')
}

func (l *lineWriter) Write(r *store.Row) error {
	earlier := len(l.buf)
	l.buf = l.appendRow(l.buf, r)
	if len(l.buf) <= l.limit || earlier == 0 {
		return nil
	}
	_, err := l.out.Write(l.buf[:earlier])
	l.buf = append(l.buf[:0], l.buf[earlier:]...)
	return err
}

func (l *lineWriter) Close() error {
	_, err := l.out.Write(l.buf)
	return err
}

// appendJSON gives a point to the floats that would change if they were read as integers.
func appendJSON(dst []byte, v value.Value) []byte {
	if v.Kind() == value.KindFloat {
		f := v.Float()
		if size := math.Abs(f); f == 0 && math.Signbit(f) || size >= 1<<53 && size < 1e21 {
			return append(value.FormatFloat(dst, f), '.', '0')
		}
	}
	if v.Kind() == value.KindArray { // its floats all keep their point, and so their type and the sign of 0
		return v.AppendTaskJSON(dst, value.JSON)
	}
	return v.AppendJSON(dst)
}

func (l *lineWriter) appendCSV(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindInt:
		n, _ := v.Int()
		return strconv.AppendInt(dst, n, 10)
	case value.KindFloat:
		return value.FormatFloat(dst, v.Float())
	case value.KindText:
		return appendField(dst, v.Data(), !l.raw)
	case value.KindBytes:
		l.scratch = base64.StdEncoding.AppendEncode(l.scratch[:0], v.Data())
		return appendField(dst, l.scratch, false)
	case value.KindList, value.KindMap, value.KindArray:
		l.scratch = appendJSON(l.scratch[:0], v)
		return appendField(dst, l.scratch, false)
	}
	return v.AppendPlain(dst)
}

// needsQuotes includes the semicolon and the tab, at which some spreadsheets split a line.
var needsQuotes = [256]bool{',': true, '"': true, '\n': true, '\r': true, ';': true, '\t': true}

// appendField quotes empty text, which tells it from null. (encoding/csv cannot, and needs
// a string for each cell.)
func appendField(dst, text []byte, guard bool) []byte {
	guard = guard && literal.IsFormula(text)
	quote := len(text) == 0 || string(text) == `\.` || // which ends the data for PostgreSQL's COPY
		slices.ContainsFunc(text, func(c byte) bool { return needsQuotes[c] })
	if quote {
		dst = append(dst, '"')
	}
	if guard {
		dst = append(dst, '\'')
	}
	if !quote {
		return append(dst, text...)
	}
	for {
		i := bytes.IndexByte(text, '"')
		if i < 0 {
			return append(append(dst, text...), '"')
		}
		dst, text = append(append(dst, text[:i+1]...), '"'), text[i+1:]
	}
}
