package literal

import (
	"bytes"
	"errors"
	"strconv"
)

// IsFormula reports whether a spreadsheet might evaluate text. It does not evaluate a number
// that a command printed, or a lone sign such as a DNA strand's.
func IsFormula(text []byte) bool {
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
		return len(text) > 1 && !isDecimal(text)
	}
	return false
}

func isDecimal(text []byte) bool {
	if len(bytes.TrimLeft(text, "0123456789+-.eE")) > 0 { // ParseFloat also takes Inf and hexadecimal
		return false
	}
	_, err := strconv.ParseFloat(string(text), 64)
	return !errors.Is(err, strconv.ErrSyntax)
}

// Unguard removes the ' that an export, or a spreadsheet's user, puts before a formula.
// Quotes that pair up, as in '-O2 -g', are part of the text.
func Unguard(text []byte) []byte {
	if rest, ok := bytes.CutPrefix(text, []byte("'")); ok && IsFormula(rest) && bytes.Count(rest, []byte("'"))%2 == 0 {
		return rest
	}
	return text
}
