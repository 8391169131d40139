package config

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// A Sink is one entry of sinks.
type Sink struct {
	Type  string
	Place string
	Dir   string // the config's folder, from which the entry's paths start

	entry *node
}

func readSinks(c *Config, key string, n *node) error {
	if n.kind != listNode {
		return n.errorf("%s must be a list, such as [{type: csv, path: results.csv}]", key)
	}
	for _, entry := range n.items {
		kind := entry.get("type")
		if kind == nil {
			return entry.errorf("a sink must be a map with a \"type\", such as {type: csv, path: results.csv}")
		}
		name, err := kind.word("a sink's type")
		if err != nil {
			return err
		}
		c.Sinks = append(c.Sinks, Sink{Type: name, Place: entry.where(), Dir: c.Dir, entry: entry})
	}
	return nil
}

// Canonical returns the entry as text that its layout and the order of its keys do not
// change. It holds no password, so it may be stored.
func (s Sink) Canonical() string {
	if s.entry == nil {
		return ""
	}
	return s.entry.redacted().value().String()
}

// Decode fills what v points to from the entry. A field is named by its json tag, else its
// yaml tag, else its own name, ignoring case if need be. An option with no field is an error,
// apart from type. No error shows an option's value.
func (s Sink) Decode(v any) error {
	target := reflect.ValueOf(v)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("%s: Decode needs a pointer that is not nil, not %T", s.Place, v)
	}
	if s.entry == nil {
		return nil
	}
	return s.decode(s.entry, target.Elem(), "")
}

func (s Sink) decode(n *node, v reflect.Value, option string) error {
	if n.isNull() {
		return nil
	}
	if done, err := s.decodeSpecial(n, v, option); done {
		return err
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return s.decode(n, v.Elem(), option)
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(reflect.ValueOf(s.own(n).plain()))
	case kind == reflect.Struct && n.kind == mapNode:
		return s.decodeStruct(n, v, option)
	case kind == reflect.Map && n.kind == mapNode && v.Type().Key().Kind() == reflect.String:
		return s.decodeMap(s.own(n), v, option)
	case kind == reflect.Slice && n.kind == scalarNode && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes([]byte(n.text))
	case n.kind == listNode && (kind == reflect.Slice || kind == reflect.Array && v.Len() == len(n.items)):
		return s.decodeList(n, v, option)
	case !setScalar(n, v):
		return n.errorf("sink %q: option %q must be %s", s.Type, option, wanted(v.Type()))
	}
	return nil
}

// own returns the entry without its type, and any other node as it is.
func (s Sink) own(n *node) *node {
	if n != s.entry {
		return n
	}
	out, i := *n, slices.Index(n.keys, "type")
	out.keys, out.items = slices.Delete(slices.Clone(n.keys), i, i+1), slices.Delete(slices.Clone(n.items), i, i+1)
	return &out
}

// decodeSpecial handles durations, and the types that read themselves.
func (s Sink) decodeSpecial(n *node, v reflect.Value, option string) (done bool, err error) {
	target := v.Addr().Interface()
	if d, ok := target.(*time.Duration); ok {
		*d, err = parseDuration(n.text)
	} else if u, ok := target.(encoding.TextUnmarshaler); ok && n.kind == scalarNode {
		err = u.UnmarshalText([]byte(n.text))
	} else if u, ok := target.(json.Unmarshaler); ok {
		err = u.UnmarshalJSON(n.value().AppendJSON(nil))
	} else {
		return false, nil
	}
	if err != nil && patterns().name.MatchString(option) {
		return true, n.errorf("sink %q: option %q is not a valid %s", s.Type, option, v.Type())
	}
	if err != nil {
		return true, n.errorf("sink %q: option %q: %v", s.Type, option, err)
	}
	return true, nil
}

func (s Sink) decodeList(n *node, v reflect.Value, option string) error {
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), len(n.items), len(n.items)))
	}
	for i, item := range n.items {
		if err := s.decode(item, v.Index(i), fmt.Sprintf("%s[%d]", option, i)); err != nil {
			return err
		}
	}
	return nil
}

func (s Sink) decodeMap(n *node, v reflect.Value, option string) error {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for i, key := range n.keys {
		item := reflect.New(v.Type().Elem()).Elem()
		if err := s.decode(n.items[i], item, within(option, key)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
	}
	return nil
}

func within(option, key string) string { return strings.TrimPrefix(option+"."+key, ".") }

func (s Sink) decodeStruct(n *node, v reflect.Value, option string) error {
	names, indexes := fieldsOf(v.Type())
	for i, key := range n.keys {
		at := slices.Index(names, key)
		if at < 0 {
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		}
		if at < 0 && n == s.entry && key == "type" {
			continue
		}
		if at < 0 {
			hint := event.DidYouMean(key, names)
			if hint == "" && len(names) > 0 {
				hint = "; it takes " + strings.Join(names, ", ")
			}
			return n.items[i].errorf("sink %q has no option %s%s", s.Type, quote(within(option, key)), hint)
		}
		field, ok := fieldAt(v, indexes[at])
		if !ok {
			return n.items[i].errorf("sink %q: option %q is behind a nil pointer to an unexported struct", s.Type, key)
		}
		if err := s.decode(n.items[i], field, within(option, key)); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf lists a struct's options, those of embedded structs included.
func fieldsOf(t reflect.Type) (names []string, indexes [][]int) {
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			name, _, _ = strings.Cut(f.Tag.Get("yaml"), ",")
		}
		embedded := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
		if !f.IsExported() || name == "-" || embedded && name == "" {
			continue
		}
		if name == "" {
			name = f.Name
		}
		names, indexes = append(names, name), append(indexes, f.Index)
	}
	return names, indexes
}

func fieldAt(v reflect.Value, index []int) (reflect.Value, bool) {
	for _, i := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return v, false
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v, true
}

func setScalar(n *node, v reflect.Value) bool {
	number, isNumber := n.number()
	i, isInt := number.Int()
	u, isUint := number.Uint()
	truth, isBool := literal.Bool([]byte(n.text))
	switch {
	case v.Kind() == reflect.String && n.kind == scalarNode:
		v.SetString(n.text)
	case v.Kind() == reflect.Bool && isBool:
		v.SetBool(truth)
	case v.CanInt() && isInt && !v.OverflowInt(i):
		v.SetInt(i)
	case v.CanUint() && isUint && !v.OverflowUint(u):
		v.SetUint(u)
	case v.CanFloat() && isNumber && !v.OverflowFloat(number.Float()):
		v.SetFloat(number.Float())
	default:
		return false
	}
	return true
}

func wanted(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt() || zero.CanUint():
		return "a whole number that fits " + t.Kind().String()
	case zero.CanFloat():
		return "a number that fits " + t.Kind().String()
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Array:
		return fmt.Sprintf("a list of %d", t.Len())
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "a map"
	}
	return "a " + t.String() + ", which a config cannot give"
}

// plain returns the node as a map[string]any, []any, string, bool, int, uint64, float64 or nil.
func (n *node) plain() any {
	switch n.kind {
	case listNode:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			list[i] = item.plain()
		}
		return list
	case mapNode:
		entries := make(map[string]any, len(n.items))
		for i, item := range n.items {
			entries[n.keys[i]] = item.plain()
		}
		return entries
	}
	switch v := n.value(); v.Kind() {
	case value.KindNull:
		return nil
	case value.KindBool:
		return v.Bool()
	case value.KindInt:
		i, _ := v.Int()
		return int(i)
	case value.KindUint:
		u, _ := v.Uint()
		return u
	case value.KindFloat:
		return v.Float()
	}
	return n.text
}
