package value

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// A jsonStyle is one of the ways in which a value is written as JSON.
type jsonStyle int

const (
	stored jsonStyle = iota
	asText           // may become a text parameter, and so part of an identity: it never changes
	forTask
	asTyped
)

// AppendJSON appends v as standard JSON that both stores accept, and that is the same for
// equal values: keys are sorted, NaN and the infinities are strings, -0 is 0, bytes are
// base64, and text has been through CleanText.
func (v Value) AppendJSON(dst []byte) []byte { return v.appendJSON(dst, stored) }

// AppendTaskJSON appends v as a task gets it. It differs from AppendJSON in that a float reads
// back as a float, 1.0 and not 1, as does a whole number in a column of floats.
func (v Value) AppendTaskJSON(dst []byte, column Type) []byte {
	return v.AsTaskGets(column).appendJSON(dst, forTask)
}

// AsTaskGets makes a float of a whole number in a column of floats, unless that would round it.
func (v Value) AsTaskGets(column Type) Value {
	if column != Float || v.Kind() != KindInt {
		return v
	}
	if n, _ := v.Int(); -1<<53 <= n && n <= 1<<53 {
		return AppendFloat(nil, float64(n))
	}
	return v
}

// TypedJSON differs from AppendTaskJSON in keeping the order of keys and the digits of numbers.
func (v Value) TypedJSON() []byte { return v.appendJSON(nil, asTyped) }

func appendFloatJSON(dst []byte, f float64) []byte {
	start := len(dst)
	dst = FormatFloat(dst, f)
	if bytes.ContainsAny(dst[start:], ".e") {
		return dst
	}
	return append(dst, ".0"...)
}

func (v Value) appendJSON(dst []byte, style jsonStyle) []byte {
	switch v.Kind() {
	case KindNull:
		return append(dst, "null"...)
	case KindBool:
		return v.AppendPlain(dst)
	case KindInt, KindUint, KindFloat:
		return v.appendNumberJSON(dst, style)
	case KindText:
		return style.quote(dst, v.Data())
	case KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Data()), '"')
	case KindTime:
		return append(v.AppendPlain(append(dst, '"')), '"')
	case KindArray:
		return v.Array().List().appendJSON(dst, style)
	case KindList:
		dst = append(dst, '[')
		for i, item := range v.Items() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.appendJSON(dst, style)
		}
		return append(dst, ']')
	}
	entries := v.entries()
	if style != asTyped {
		entries = sortEntries(entries)
	}
	dst = append(dst, '{')
	for i, e := range entries {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = e.item.appendJSON(append(style.quote(dst, e.key), ':'), style)
	}
	return append(dst, '}')
}

func (v Value) appendNumberJSON(dst []byte, style jsonStyle) []byte {
	f := v.Float()
	switch {
	case style == asTyped && v.spelled() && json.Valid(v.AppendPlain(nil)):
		return v.AppendPlain(dst)
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(FormatFloat(append(dst, '"'), f), '"')
	case v.Kind() == KindFloat && (style == forTask || style == asTyped):
		return appendFloatJSON(dst, f)
	}
	// A whole float keeps all its digits: above 2^53 its shortest text is another integer.
	if n, ok := v.Int(); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	if n, ok := v.Uint(); ok {
		return strconv.AppendUint(dst, n, 10)
	}
	return v.appendNumber(dst)
}

func (style jsonStyle) quote(dst, text []byte) []byte {
	if style == asText { // has U+FFFD for each byte that text cannot hold
		text = bytes.ReplaceAll([]byte(string(bytes.Runes(text))), []byte{0}, []byte("\uFFFD"))
	}
	return QuoteJSON(dst, text)
}

type entry struct {
	key  []byte
	item Value
}

func (v Value) entries() []entry {
	entries := make([]entry, 0, v.Len())
	for key, item := range v.Entries() {
		entries = append(entries, entry{key, item})
	}
	return entries
}

// sortEntries orders a map's entries by key. Of a repeated key the last entry counts.
func sortEntries(entries []entry) []entry {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	return slices.CompactFunc(entries, func(a, b entry) bool { return bytes.Equal(a.key, b.key) })
}

// QuoteJSON appends text as a JSON string, after CleanText.
func QuoteJSON(dst, text []byte) []byte {
	const digits = "0123456789abcdef"
	text, _ = CleanText(text)
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		case c == '\t':
			dst = append(dst, '\\', 't')
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// CleanText spells out each byte that a text column cannot hold (NUL, and what is not UTF-8),
// as in \xb0, and reports whether there was one. Clean text is returned as it is.
func CleanText(text []byte) (clean []byte, changed bool) {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return text, false
	}
	clean = make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			clean = hex.AppendEncode(append(clean, `\x`...), text[:1])
		} else {
			clean = append(clean, text[:size]...)
		}
		text = text[size:]
	}
	return clean, true
}
