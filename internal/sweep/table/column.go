package table

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

// A firstCell is the first cell of some kind in a column.
type firstCell struct {
	line int
	text string
}

func (w *firstCell) see(line int, cell []byte) {
	if w.line == 0 {
		*w = firstCell{line, string(cell[:min(len(cell), 40)])}
	}
}

func (w firstCell) seen() bool { return w.line != 0 }

// A column gathers what its cells show of its type, and then reads them in that type.
type column struct {
	name     string
	at       int // in the row
	declared value.Type

	numbers, bools, words int64
	sum, last             float64    // of its numbers
	asPoint, asComma      value.Type // its numbers' type with each decimal mark

	word              firstCell // neither a number nor true or false
	missing           firstCell // NA
	nonFinite         firstCell
	cellError         firstCell // #DIV/0!
	idLike            firstCell // 1E5
	negative          firstCell // (1.5) or 1.5-, as accountants write it
	negatives         int64
	fractions         bool      // a number has a decimal mark
	filled, notDigits bool      // a cell is not empty; one has more than digits
	pointOnly         firstCell // 1.5
	commaOnly         firstCell // 1,5
	either            firstCell // 1,234 or 1.234, a number with both marks but not the same one
	grouped           firstCell // 1.234.567, which may as well be a version; or 1,234,567, a list

	finalType value.Type
	decimal   byte
	scratch   []byte
}

// isMissing recognises the marks that programs write for an empty cell. Words such as None are
// left out, since a script may expect that very word.
func isMissing(cell []byte) bool {
	switch string(cell) {
	case "NA", "N/A", "n/a", "#N/A", "NULL", "null":
		return true
	}
	return false
}

// notAvailable is the one error of a spreadsheet that, among numbers, stands for an empty cell.
const notAvailable = "#N/A"

// cellErrors matches what Excel, LibreOffice and Google Sheets write for a formula that failed, in
// several languages, and for a column that was too narrow.
var cellErrors = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(#[¡¿]?(\p{Lu}{3,}|DIV/0|ДЕЛ/0|DEEL/0)[!?]|#N/[ABD]|#NV|#Н/Д|#{4,}|Err:5\d\d)$`)
})

func isCellError(cell []byte) bool {
	return len(cell) > 2 && (cell[0] == '#' || cell[0] == 'E' && cell[1] == 'r') && cellErrors().Match(cell)
}

func (t *Table) cellError(cell firstCell, column string) error {
	return t.errorf(cell.line, "%q in column %q is a spreadsheet's error; correct or empty the cell, or if it is a value set types: {%[2]s: text}", cell.text, column)
}

func (c *column) observe(line int, cell []byte) {
	c.filled = c.filled || len(cell) > 0
	c.notDigits = c.notDigits || !isDigits(cell)
	if len(cell) == 0 || c.declared != value.Unknown && !c.declared.IsNumber() {
		return
	}
	if isNumber := c.observeNumber(line, cell); isNumber {
		return
	}
	if isCellError(cell) && (!c.cellError.seen() || c.cellError.text == notAvailable && string(cell) != notAvailable) {
		c.cellError = firstCell{line, string(cell)}
	}
	if _, ok := literal.Bool(cell); ok {
		c.bools++
	} else if _, ok := literal.NonFinite(cell); ok {
		c.nonFinite.see(line, cell)
	} else if isMissing(cell) {
		c.missing.see(line, cell)
	} else if c.declared == value.Unknown {
		c.words++
		c.word.see(line, cell)
		if isAccountingNegative(cell) {
			c.negatives++
			c.negative.see(line, cell)
		}
	}
}

func (c *column) observeNumber(line int, cell []byte) bool {
	var isPoint bool
	c.scratch, isPoint = appendNumber(c.scratch[:0], cell, '.')
	point, number := value.Value(c.scratch).Type(), value.Value(c.scratch).Float()
	comma, isComma := point, isPoint
	hasMarks := bytes.ContainsAny(cell, ".,")
	if hasMarks {
		c.scratch, isComma = appendNumber(c.scratch[:0], cell, ',')
		comma = value.Value(c.scratch).Type()
		if !isPoint {
			number = value.Value(c.scratch).Float()
		}
	}
	switch {
	case !isPoint && !isComma:
		return false
	case !hasMarks:
		if point == value.Float && isIDLike(cell) {
			c.idLike.see(line, cell)
		}
	case isPoint && isComma:
		c.either.see(line, cell)
	case point != value.Float && comma != value.Float:
		c.grouped.see(line, cell)
	case isPoint:
		c.pointOnly.see(line, cell)
	default:
		c.commaOnly.see(line, cell)
	}
	c.numbers++
	c.fractions = c.fractions || hasMarks
	c.sum, c.last = c.sum+number, number
	c.asPoint, c.asComma = value.Widen(c.asPoint, point), value.Widen(c.asComma, comma)
	return true
}

func (c *column) isNumeric() bool {
	return c.declared.IsNumber() || c.numbers > 0 && c.words == 0 && c.bools == 0
}

func (d *delimited) chooseTypes() error {
	var point, comma bool // whether the file shows each decimal mark beyond doubt
	for _, c := range d.columns {
		if c.isNumeric() {
			point, comma = point || c.pointOnly.seen(), comma || c.commaOnly.seen()
		}
	}
	for _, c := range d.columns {
		if c.isNumeric() {
			if err := d.chooseDecimal(c, point, comma); err != nil {
				return err
			}
		}
		c.finalType = c.chooseType()
		d.Columns = append(d.Columns, value.Column{Name: c.name, Type: c.finalType})
		switch {
		case c.declared != value.Unknown:
		case c.finalType == value.Text && c.cellError.seen():
			return d.cellError(c.cellError, c.name)
		case c.numbers > 0 && c.negative.seen() && c.negatives == c.words:
			return d.errorf(c.negative.line, "%q in column %q may be a negative number; write it with a minus in front, or set types: {%[2]s: text}", c.negative.text, c.name)
		case c.finalType == value.Float && c.idLike.seen() && !c.fractions:
			return d.errorf(c.idLike.line, "%q in column %q may be an identifier, or a number with an exponent; set types: {%[2]s: text} or {%[2]s: float}", c.idLike.text, c.name)
		case c.finalType != value.Text && c.missing.seen():
			d.notef(c.missing.line, "%s in column %q is read as an empty cell; to keep it, set types: {%[2]s: text}", c.missing.text, c.name)
		case c.word.seen() && c.numbers >= c.words && !looksNumeric(c.word.text):
			d.notef(c.word.line, "%q is not a number, so all of column %q is text; correct it, or set types: {%[2]s: text}", c.word.text, c.name)
		}
	}
	if comma && d.options.Decimal == 0 && d.delimiter != ';' {
		d.notef(d.Header, "numbers are read with decimal commas; if they are lists, set table_decimal: point")
	}
	return nil
}

// chooseDecimal sets the column's decimal mark, or leaves it 0 if the column is text after all.
func (d *delimited) chooseDecimal(c *column, point, comma bool) error {
	doubt := func(w firstCell, readings string) error {
		return d.errorf(w.line, "%q in column %q may be %s; set table_decimal to comma or point, or types: {%[2]s: text}", w.text, c.name, readings)
	}
	groupedByCommas := bytes.ContainsRune([]byte(c.grouped.text), ',')
	switch set := d.options.Decimal; {
	case c.pointOnly.seen() && c.commaOnly.seen() && set != '.':
		return d.errorf(c.commaOnly.line, "column %q has %q here but %q on line %d; use one decimal mark, or set types: {%[1]s: text}",
			c.name, c.commaOnly.text, c.pointOnly.text, c.pointOnly.line)
	case c.commaOnly.seen() && set == '.':
	case c.commaOnly.seen() && set == 0 && (point || d.delimiter == ','):
		return doubt(c.commaOnly, "a number with a decimal comma, or text")
	case c.commaOnly.seen():
		c.decimal = ','
	case c.pointOnly.seen():
		c.decimal = '.'
	case set != 0:
		c.decimal = set
	case groupedByCommas:
		return doubt(c.grouped, "a number with its thousands marked, or a list")
	case c.either.seen() && (comma || bytes.ContainsRune([]byte(c.either.text), ',') || d.delimiter == ';' && !point):
		if !comma || point || !bytes.ContainsRune([]byte(c.either.text), ',') {
			return doubt(c.either, "a fraction, or a number with its thousands marked")
		}
		c.decimal = ','
	default:
		c.decimal = '.'
	}
	if c.grouped.seen() && groupedByCommas != (c.decimal == '.') {
		c.decimal = 0
	}
	return nil
}

func (c *column) chooseType() value.Type {
	switch {
	case c.declared != value.Unknown:
		return c.declared
	case c.decimal != 0 && c.nonFinite.seen():
		return value.Float
	case c.decimal == '.':
		return c.asPoint
	case c.decimal == ',':
		return c.asComma
	case c.numbers > 0 || c.words > 0 || c.nonFinite.seen() || c.missing.seen() && c.bools == 0:
		return value.Text
	case c.bools > 0:
		return value.Bool
	}
	return value.Unknown
}

func (c *column) appendCell(dst, cell []byte) ([]byte, error) {
	switch {
	case len(cell) == 0:
		return value.AppendNull(dst), nil
	case c.finalType == value.Text:
		return value.AppendTextBytes(dst, literal.Unguard(cell)), nil
	case c.finalType == value.JSON:
		return literal.AppendJSON(dst, cell), nil
	}
	isNumber := false
	if c.decimal != 0 {
		c.scratch, isNumber = appendNumber(c.scratch[:0], cell, c.decimal)
	}
	if !isNumber {
		c.scratch = value.AppendTextBytes(c.scratch[:0], cell)
	}
	return literal.Convert(dst, c.scratch, c.finalType)
}
