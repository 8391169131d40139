package table

import (
	"bytes"
	"unicode/utf8"

	"github.com/farmrun/farmrun/internal/config/literal"
)

// appendPlain rewrites a number as a spreadsheet shows it (−1.234,5) in the form that
// programs read (-1234.5). It reports false if the groups of thousands are not in order;
// whether the rest is a number is for the caller to find.
func appendPlain(dst, cell []byte, decimal byte) (out []byte, ok bool) {
	if rest, minus := bytes.CutPrefix(cell, []byte("−")); minus {
		dst, cell = append(dst, '-'), rest
	} else if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		dst, cell = append(dst, cell[0]), cell[1:]
	}
	start, digits, separator := len(dst), 0, rune(0)
	for len(cell) > 0 && cell[0] != decimal && cell[0]|0x20 != 'e' {
		r, size := utf8.DecodeRune(cell)
		switch {
		case r >= '0' && r <= '9':
			dst, digits = append(dst, cell[0]), digits+1
		case !isSeparator(r) || digits == 0 || dst[start] == '0':
			return dst, false
		case separator == 0 && digits <= 3, separator == r && digits == 3:
			separator, digits = r, 0
		default:
			return dst, false
		}
		cell = cell[size:]
	}
	hasFraction := len(cell) > 0 && cell[0] == decimal
	if hasFraction {
		dst, cell = append(dst, '.'), cell[1:]
	}
	// "100 200" is as likely a list, and "1," the start of one.
	if separator == ' ' && !hasFraction || hasFraction && decimal == ',' && len(cell) == 0 {
		return dst, false
	}
	return append(dst, cell...), separator == 0 || digits == 3 && !bytes.ContainsAny(cell, "eE")
}

func isSeparator(r rune) bool {
	return r == ',' || r == '.' || r == ' ' || r == '\'' || r == '’' || r == '\u00a0' || r == '\u202f' || r == '\u2009'
}

// appendNumber appends the number that a cell shows, given its decimal mark.
func appendNumber(dst, cell []byte, decimal byte) ([]byte, bool) {
	var room [64]byte
	if bytes.IndexByte(cell, 0xef) >= 0 {
		cell = bytes.Map(halfWidth, cell)
	}
	plain, ok := appendPlain(room[:0], cell, decimal)
	if !ok {
		return dst, false
	}
	return literal.AppendNumber(dst, plain)
}

// halfWidth turns the full-width digits and marks of East Asian keyboards into ASCII.
func halfWidth(r rune) rune {
	if r >= '＋' && r <= '９' {
		return r - '０' + '0'
	}
	return r
}

// looksNumeric reports whether a cell is a number or a numeric identifier, with either mark.
func looksNumeric(cell string) bool {
	text := []byte(cell)
	_, point := appendNumber(nil, text, '.')
	_, comma := appendNumber(nil, text, ',')
	return point || comma || len(text) > 0 && isDigits(text)
}

// isDigits reports whether a cell holds nothing but digits, if anything.
func isDigits[T string | []byte](cell T) bool {
	for i := range len(cell) {
		if cell[i]-'0' > 9 {
			return false
		}
	}
	return true
}

// isIDLike reports whether a number with an exponent is written as no program and few people
// would write one: 1E5 may be a plate's well, and 1234e56 a hash.
func isIDLike(cell []byte) bool {
	at := bytes.IndexAny(cell, "eE")
	if at < 0 || !isDigits(cell[:at]) || !isDigits(cell[at+1:]) {
		return false
	}
	return cell[at] == 'E' || at >= 3 && len(cell) >= 7
}

func isAccountingNegative(cell []byte) bool {
	last := len(cell) - 1
	return cell[last] == '-' && looksNumeric(string(cell[:last])) || cell[0] == '(' && cell[last] == ')' && looksNumeric(string(cell[1:last]))
}
