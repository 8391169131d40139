package store

import (
	"encoding/json"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// longestField is how many bytes of a value Fields keep.
const longestField = 200

// Fields are a task's parameters or results, in their order, for a person to read.
type Fields []Field

// A Field is a name, and a value as JSON. A long value is cut, and becomes text.
type Field struct {
	Name string `json:"name"`
	JSON string `json:"json"`
}

// With adds a value, unless it is null.
func (f Fields) With(name string, v value.Value) Fields {
	if v.Kind() == value.KindNull {
		return f
	}
	text := v.AppendJSON(nil)
	if len(text) > longestField {
		plain := v.String()
		text = value.AppendText(nil, strings.ToValidUTF8(plain[:min(len(plain), longestField)], "")+"...")
		text = value.Value(text).AppendJSON(nil)
	}
	return append(f, Field{name, string(text)})
}

// WithReplicate adds a replicate's number, unless it is the first.
func (f Fields) WithReplicate(n int64) Fields {
	if n == 0 {
		return f
	}
	return f.With("_replicate", value.AppendInt(nil, n))
}

// FieldsOf returns the parameters of a row, or else its results.
func FieldsOf(t *Table, r *Row, params bool) (f Fields) {
	for i, c := range t.Columns {
		if c.Param == params {
			f = f.With(c.Name, r.Cells[i])
		}
	}
	return f
}

// String returns the fields as in "T=1.5 model=ising".
func (f Fields) String() string {
	words := make([]string, len(f))
	for i, field := range f {
		text := field.JSON
		_ = json.Unmarshal([]byte(field.JSON), &text) // all but a string stays JSON
		words[i] = field.Name + "=" + text
	}
	return strings.Join(words, " ")
}

// Object returns the fields as a JSON object.
func (f Fields) Object() json.RawMessage {
	entries := make([]string, len(f))
	for i, field := range f {
		entries[i] = string(value.QuoteJSON(nil, []byte(field.Name))) + ":" + field.JSON
	}
	return json.RawMessage("{" + strings.Join(entries, ",") + "}")
}
