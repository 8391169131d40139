// Package literal says which value a piece of typed text is, by the same rules in a config
// and in a table.
package literal

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// AppendNumber appends the decimal number that text spells, with its spelling. Text that a
// number would not give back is no number: 007, a whole number too long for 64 bits, or a
// hash such as 12e4567.
func AppendNumber(dst, text []byte) (out []byte, ok bool) {
	digits, whole, ok := shape(text)
	if !ok || len(digits) > 1 && digits[0] == '0' {
		return dst, false
	}
	var room [9]byte
	number, ok := appendPlain(room[:0], text, whole)
	if !ok {
		return dst, false
	}
	if whole && len(digits) == len(text) { // already as it would be printed
		return append(dst, number...), true
	}
	return value.AppendSpelled(dst, number, string(text)), true
}

// shape reports whether text is written like a decimal number, and returns the digits before its point.
func shape(text []byte) (digits []byte, whole, ok bool) {
	digits, rest := leadingDigits(unsigned(text))
	whole = len(rest) == 0
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = leadingDigits(rest[1:])
	}
	if len(rest) > 0 && rest[0]|0x20 == 'e' {
		if exponent, after := leadingDigits(unsigned(rest[1:])); len(exponent) > 0 {
			rest = after
		}
	}
	return digits, whole, len(rest) == 0 && len(digits)+len(fraction) > 0 && len(text) <= value.MaxSpelling
}

func unsigned(text []byte) []byte {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func leadingDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

func appendPlain(dst, text []byte, whole bool) ([]byte, bool) {
	if whole && text[0] == '-' {
		n, err := strconv.ParseInt(string(text), 10, 64)
		return value.AppendInt(dst, n), err == nil
	}
	if whole {
		n, err := strconv.ParseUint(string(unsigned(text)), 10, 64)
		if n <= math.MaxInt64 {
			return value.AppendInt(dst, int64(n)), err == nil
		}
		return value.AppendUint(dst, n), err == nil
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if f == 0 {
		if at := bytes.IndexAny(text, "123456789eE"); at >= 0 && text[at] <= '9' {
			return dst, false // too small to be told from zero
		}
	}
	return value.AppendFloat(dst, f), err == nil
}

// NonFinite reads NaN and the infinities as Python, R, Go and YAML write them.
func NonFinite(text []byte) (float64, bool) {
	word := bytes.TrimPrefix(unsigned(text), []byte("."))
	switch {
	case is(word, "nan"):
		return math.NaN(), true
	case !is(word, "inf") && !is(word, "infinity"):
		return 0, false
	case text[0] == '-':
		return math.Inf(-1), true
	}
	return math.Inf(1), true
}

func is(text []byte, word string) bool {
	return len(text) == len(word) && strings.EqualFold(string(text), word)
}

// Bool reads true and false, in any letter case.
func Bool(text []byte) (truth, ok bool) {
	truth = is(text, "true")
	return truth, truth || is(text, "false")
}

// isMissing reports whether text is one of the usual marks for a missing value.
func isMissing(text []byte) bool {
	return len(text) == 0 || is(text, "na") || is(text, "n/a") || is(text, "#n/a") || is(text, "null") || is(text, "none")
}

// Convert appends v as a value of the given type. Null stays null, and Unknown and JSON take
// every value as it is.
func Convert(dst []byte, v value.Value, to value.Type) ([]byte, error) {
	switch from := v.Type(); {
	case from == value.Unknown, from == to, to == value.Unknown, to == value.JSON:
		return value.AppendValue(dst, v), nil
	case to == value.Text:
		var room [40]byte
		return value.AppendTextBytes(dst, v.AppendPlain(room[:0])), nil
	case from == value.Text && isMissing(v.Data()):
		return value.AppendNull(dst), nil
	case to == value.Bool:
		return appendBool(dst, v)
	case from == value.Text:
		return appendParsed(dst, v, to)
	case !from.IsNumber():
	case to != value.Int:
		return append(dst, v...), nil
	default:
		if n, ok := v.Int(); ok {
			return value.AppendInt(dst, n), nil
		}
	}
	return dst, mismatch(v, to)
}

func appendBool(dst []byte, v value.Value) ([]byte, error) {
	switch strings.ToLower(v.String()) {
	case "true", "t", "yes", "y", "on", "1":
		return value.AppendBool(dst, true), nil
	case "false", "f", "no", "n", "off", "0":
		return value.AppendBool(dst, false), nil
	}
	return dst, mismatch(v, value.Bool)
}

// appendParsed reads text that is declared to be a number, so 007 is 7 here.
func appendParsed(dst []byte, v value.Value, to value.Type) ([]byte, error) {
	text := v.Data()
	var room [9]byte
	var number value.Value
	_, whole, ok := shape(text)
	if ok {
		number, ok = appendPlain(room[:0], text, whole)
		if !ok && to == value.Float {
			number, ok = appendPlain(room[:0], text, false)
		}
	} else if f, special := NonFinite(text); special {
		number, ok = value.AppendFloat(room[:0], f), true
	}
	if n, exact := number.Int(); ok && to == value.Int && number.Kind() != value.KindInt {
		if exact {
			return value.AppendInt(dst, n), nil
		}
		ok = false
	}
	if !ok {
		return dst, mismatch(v, to)
	}
	return value.AppendSpelled(dst, number, string(text)), nil
}

func mismatch(v value.Value, to value.Type) error {
	want := "a number"
	switch to {
	case value.Int:
		want = "a whole number of 64 bits"
	case value.Bool:
		want = "true or false"
	}
	return fmt.Errorf("%.60q is not %s, which \"types\" asks for", v.String(), want)
}

// A Guess finds the type that suits all the values of a parameter. Its zero has seen none.
type Guess struct {
	widest       value.Type
	text, nested bool
}

// Add takes one more value into account.
func (g *Guess) Add(v value.Value) {
	t := v.Type()
	g.widest = value.Widen(g.widest, t)
	g.text = g.text || t == value.Text
	g.nested = g.nested || t == value.JSON
}

// Mixed reports whether Type makes text of values that were not.
func (g *Guess) Mixed() bool { return g.Type() != g.widest }

// Type returns the guess. Numbers among text, as in [007, 100] or [1.10, 1.10.2], are text too.
func (g *Guess) Type() value.Type {
	if g.text && !g.nested {
		return value.Text
	}
	return g.widest
}

// AppendJSON appends the value that text holds as JSON, or else the text itself.
func AppendJSON(dst, text []byte) []byte {
	if out, rest, err := value.ParseJSON(dst, text, true); err == nil && len(rest) == 0 {
		return out
	}
	return value.AppendTextBytes(dst, text)
}
