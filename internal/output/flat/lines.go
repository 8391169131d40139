package flat

import (
	"bytes"
	"encoding/base64"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// Lines encodes the rows of one table as CSV or JSON Lines. It is not safe for concurrent use.
type Lines struct {
	*layout
	raw     bool
	keys    [][]byte // for JSON Lines: what comes before each value
	scratch []byte
}

// NewLines returns an encoder for CSV or JSONL.
func NewLines(format string, t *store.Table, o Options) *Lines {
	l := &Lines{layout: newLayout(t, o), raw: o.Raw}
	if format == JSONL {
		for i, name := range l.distinctNames() {
			key := []byte{','}
			if i == 0 {
				key[0] = '{'
			}
			l.keys = append(l.keys, append(value.QuoteJSON(key, []byte(name)), ':'))
		}
	}
	return l
}

// AppendHeader appends what comes before the first row.
func (l *Lines) AppendHeader(dst []byte) []byte {
	if l.keys != nil {
		return dst
	}
	for i, c := range l.columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		name, _ := value.CleanText([]byte(c.Name))
		dst = appendField(dst, name, !l.raw)
	}
	return append(dst, '\n')
}

// Append appends one row, with its newline.
func (l *Lines) Append(dst []byte, r *store.Row) []byte {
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

// A lineWriter never ends a write inside a line.
type lineWriter struct {
	lines *Lines
	out   io.Writer
	limit int
	buf   []byte
}

func (w *lineWriter) Write(r *store.Row) error {
	earlier := len(w.buf)
	w.buf = w.lines.Append(w.buf, r)
	if len(w.buf) <= w.limit || earlier == 0 {
		return nil
	}
	_, err := w.out.Write(w.buf[:earlier])
	w.buf = append(w.buf[:0], w.buf[earlier:]...)
	return err
}

func (w *lineWriter) Close() error {
	_, err := w.out.Write(w.buf)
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
	return v.AppendJSON(dst)
}

func (l *Lines) appendCSV(dst []byte, v value.Value) []byte {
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
	case value.KindList, value.KindMap:
		l.scratch = v.AppendJSON(l.scratch[:0])
		return appendField(dst, l.scratch, false)
	}
	return v.AppendPlain(dst)
}

// needsQuotes includes the semicolon and the tab, at which some cellsOfsheets split a line.
var needsQuotes = [256]bool{',': true, '"': true, '\n': true, '\r': true, ';': true, '\t': true}

// appendField quotes empty text, which tells it from null. (encoding/csv cannot, and needs
// a string for each cell.)
func appendField(dst, text []byte, guard bool) []byte {
	guard = guard && isFormula(text)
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

// isFormula reports whether a cellsOfsheet might evaluate text. It does not evaluate a number
// that a command printed, or a lone sign such as a DNA strand's.
func isFormula(text []byte) bool {
	if len(text) > 0 && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	if len(text) == 0 {
		return false
	}
	switch text[0] {
	case '=', '@':
		return true
	case '+', '-':
		return len(text) > 1 && !isDecimal(text[1:])
	}
	return false
}

func isDecimal(text []byte) bool {
	const digits = "0123456789"
	rest := bytes.TrimLeft(text, digits)
	rest = bytes.TrimLeft(bytes.TrimPrefix(rest, []byte(".")), digits)
	if mantissa := text[:len(text)-len(rest)]; len(mantissa) == 0 || string(mantissa) == "." {
		return false
	}
	if len(rest) < 2 || rest[0] != 'e' && rest[0] != 'E' {
		return len(rest) == 0
	}
	rest = rest[1:]
	if rest[0] == '+' || rest[0] == '-' {
		rest = rest[1:]
	}
	return len(rest) > 0 && len(bytes.TrimLeft(rest, digits)) == 0
}
