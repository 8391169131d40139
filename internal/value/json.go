package value

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// AppendJSON appends v as standard JSON that both stores accept, and that is the same for
// equal values: keys are sorted, NaN and the infinities are strings, -0 is 0, bytes are
// base64, and NUL and bytes that are not UTF-8 become U+FFFD.
func (v Value) AppendJSON(dst []byte) []byte { return v.appendJSON(dst, false) }

// TypedJSON differs from AppendJSON in keeping the order of keys and the digits of numbers.
func (v Value) TypedJSON() []byte { return v.appendJSON(nil, true) }

func (v Value) appendJSON(dst []byte, asTyped bool) []byte {
	switch v.Kind() {
	case KindNull:
		return append(dst, "null"...)
	case KindBool:
		return v.AppendPlain(dst)
	case KindInt, KindUint, KindFloat:
		if asTyped && json.Valid(v.AppendPlain(nil)) {
			return v.AppendPlain(dst)
		}
		f := v.Float()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return append(FormatFloat(append(dst, '"'), f), '"')
		}
		// A whole float keeps all its digits: above 2^53 its shortest text is another integer.
		if n, ok := v.Int(); ok {
			return strconv.AppendInt(dst, n, 10)
		}
		if n, ok := v.Uint(); ok {
			return strconv.AppendUint(dst, n, 10)
		}
		return v.appendNumber(dst)
	case KindText:
		return QuoteJSON(dst, v.Data())
	case KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Data()), '"')
	case KindTime:
		return append(v.AppendPlain(append(dst, '"')), '"')
	case KindList:
		dst = append(dst, '[')
		for i, item := range v.Items() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.appendJSON(dst, asTyped)
		}
		return append(dst, ']')
	}
	entries := v.entries()
	if !asTyped {
		entries = sortEntries(entries)
	}
	dst = append(dst, '{')
	for i, e := range entries {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = e.item.appendJSON(append(QuoteJSON(dst, e.key), ':'), asTyped)
	}
	return append(dst, '}')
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

// CleanText replaces each byte that a text column cannot hold (NUL, and what is not UTF-8)
// with U+FFFD, and reports whether there was one. Clean text is returned as it is.
func CleanText(text []byte) (clean []byte, changed bool) {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return text, false
	}
	clean = make([]byte, 0, len(text)+8)
	for _, r := range string(text) {
		if r == 0 {
			r = utf8.RuneError
		}
		clean = utf8.AppendRune(clean, r)
	}
	return clean, true
}
