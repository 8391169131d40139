package command

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/farmrun/farmrun/internal/value"
)

// tailBytes is how much of its stderr a failure keeps.
const tailBytes = 8 << 10

// A tail is the end of a stream.
type tail struct{ data []byte }

func (t *tail) add(b []byte) {
	if len(t.data) > tailBytes {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-tailBytes:])]
	}
	t.data = append(t.data, b[max(0, len(b)-tailBytes):]...)
}

func (t *tail) String() string {
	b := t.data[max(0, len(t.data)-tailBytes):]
	for i := 1; i < utf8.UTFMax && len(b) > 0 && !utf8.RuneStart(b[0]); i++ {
		b = b[1:]
	}
	return string(b)
}

// appendResult appends the row that Results describes. out is "" where {_out} is not used.
func appendResult(dst []byte, output string, stdout []byte, out string) ([]byte, error) {
	if output == outputJSON {
		return appendObject(dst, stdout, out)
	}
	columns := 0
	if out != "" {
		columns++
	}
	if output == outputText {
		dst = value.AppendTextBytes(value.AppendList(dst, columns+1), bytes.TrimSuffix(stdout, []byte("\n")))
	} else {
		dst = value.AppendList(dst, columns)
	}
	if out != "" {
		dst = value.AppendText(dst, out)
	}
	return dst, nil
}

// appendObject sorts the keys. Of a repeated key the last counts, as it does in Python.
func appendObject(dst, stdout []byte, out string) ([]byte, error) {
	object, err := finalObject(stdout)
	if err != nil {
		return nil, err
	}
	entries := map[string]value.Value{}
	for key, item := range object.Entries() {
		entries[string(key)] = item
	}
	if out != "" {
		if entries[outColumn] != nil {
			return nil, fmt.Errorf("the JSON object has the key %q, which is the column of {_out}; rename it", outColumn)
		}
		entries[outColumn] = value.AppendText(nil, out)
	}
	dst = value.AppendMap(dst, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		dst = value.AppendValue(value.AppendText(dst, key), entries[key])
	}
	return dst, nil
}

var errNoObject = errors.New("stdout does not end with a JSON object, as output: json asks")

const blanks = " \t\r\n"

// finalObject returns the JSON object that ends text.
func finalObject(text []byte) (value.Value, error) {
	text = bytes.TrimRight(text, blanks)
	start := openingBrace(text)
	if start < 0 || isInner(text[:start]) {
		return nil, errNoObject
	}
	object, rest, err := value.ParseResult(nil, text[start:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoObject, err)
	}
	if len(rest) > 0 {
		return nil, errNoObject
	}
	return object, nil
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
