package command

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

// tailBytes is how much a failure keeps of what the command printed.
const tailBytes = 8 << 10

// A tail is the end of a stream.
type tail struct{ data []byte }

func (t *tail) add(b []byte) {
	if len(t.data) > tailBytes {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-tailBytes:])]
	}
	t.data = append(t.data, b[max(0, len(b)-tailBytes):]...)
}

// last returns up to n bytes of the end, less any part of a character that the cut leaves.
func (t *tail) last(n int) string {
	if len(t.data) <= n {
		return string(t.data)
	}
	b := t.data[len(t.data)-n:]
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(b[0]); i++ {
		b = b[1:]
	}
	return string(b)
}

// appendResult appends the row that Results describes. out is "" where {_out} is not used.
func (c *Command) appendResult(dst, stdout []byte, extracted []value.Value, out string) ([]byte, error) {
	output := c.spec.Output
	if output == outputJSON {
		object, err := finalObject(stdout)
		if err != nil {
			return nil, err
		}
		if len(extracted) > 0 {
			both := append(value.AppendMap(nil, object.Len()+len(extracted)), object.Body()...)
			for i, v := range extracted {
				both = append(value.AppendText(both, c.spec.Extract[i].Column), v...)
			}
			object = both
		}
		return task.AppendColumns(dst, object, out)
	}
	if output == outputText && bytes.IndexByte(stdout, 0) >= 0 {
		return nil, errBinary
	}
	columns := len(extracted)
	if out != "" {
		columns++
	}
	if output == outputText {
		dst = value.AppendTextBytes(value.AppendList(dst, columns+1), bytes.TrimSuffix(stdout, []byte("\n")))
	} else {
		dst = value.AppendList(dst, columns)
	}
	for _, v := range extracted {
		dst = append(dst, v...)
	}
	if out != "" {
		dst = value.AppendText(dst, out)
	}
	return dst, nil
}

var (
	errNoObject = errors.New("stdout does not end with a JSON object, as output: json asks")
	errBinary   = errors.New("stdout holds a NUL byte, and so is not text; keep it in a file, with > {_out}/FILE, or set output: none")
)

const blanks = " \t\r\n"

// finalObject returns the JSON object that ends text.
func finalObject(text []byte) (value.Value, error) {
	text = bytes.TrimRight(text, blanks)
	start := openingBrace(text)
	if start < 0 || isInner(text[:start]) {
		return nil, errNoObject
	}
	object, rest, err := value.ParseResult(nil, spellStrayBytes(text[start:]))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoObject, err)
	}
	if len(rest) > 0 {
		return nil, errNoObject
	}
	return object, nil
}

// escapes matches an escaped backslash, a pair of surrogates, and then the lone surrogate that
// Python writes for a byte that is not UTF-8.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\\\|\\ud[89ab]..\\ud[c-f]..|\\udc[89a-f][0-9a-f]`)
})

// spellStrayBytes does to the strings of a JSON text what value.CleanText does, before the
// reading of their escapes can turn a stray byte into U+FFFD.
func spellStrayBytes(text []byte) []byte {
	const lone = `\udc`
	if bytes.Contains(text, []byte(lone)) {
		text = escapes().ReplaceAllFunc(text, func(escape []byte) []byte {
			if digits, ok := bytes.CutPrefix(escape, []byte(lone)); ok {
				return append([]byte(`\\x`), digits...)
			}
			return escape
		})
	}
	if utf8.Valid(text) {
		return text
	}
	var spelt []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			spelt = fmt.Appendf(spelt, `\\x%02x`, text[0])
		} else {
			spelt = append(spelt, text[:size]...)
		}
		text = text[size:]
	}
	return spelt
}

// openingBrace matches text's last byte by reading backwards, so that the braces and quotes
// in the log lines before it are never seen. It returns -1 if there is no match.
func openingBrace(text []byte) int {
	if !bytes.HasSuffix(text, []byte("}")) {
		return -1
	}
	depth, quoted := 0, false
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == '"':
			if backslashes := i - len(bytes.TrimRight(text[:i], `\`)); backslashes%2 == 0 {
				quoted = !quoted
			}
		case quoted:
		case c == '}':
			depth++
		case c == '{':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

// isInner reports whether an object after this text is only a part of JSON that was cut short.
func isInner(before []byte) bool {
	before = bytes.TrimRight(before, " \t")
	return bytes.HasSuffix(before, []byte(`":`)) || bytes.HasSuffix(before, []byte("[")) || bytes.HasSuffix(before, []byte("},"))
}
