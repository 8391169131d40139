package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/value"
)

// Decode fills what v points to from the entry. A field is named by its json tag, else its
// yaml tag, else its own name, ignoring case if need be. An option with no field is an error,
// apart from type. No error shows an option's value.
func (s Sink) Decode(v any) error {
	if target := reflect.ValueOf(v); target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("%s: Decode needs a pointer that is not nil, not %T", s.Place, v)
	}
	if s.entry == nil {
		return nil
	}
	return option{node: s.entry, sink: s.Type}.decode(v)
}

// An option is a sink's entry, or a part of it. mapstructure carries options down to the
// fields and items that they fill, and asks convert for each one's value, so that an error
// has its line, and a text field gets 1.10 as it was typed.
type option struct {
	*node
	sink string
	path string // such as inner.edges[2]; "" for the entry
}

func (o option) decode(into any) error {
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:    into,
		MatchName: func(key, field string) bool { return key == field }, // byField gives exact names
		TagName:   "-",
		DecodeHook: func(from, to reflect.Value) (any, error) {
			if o, ok := from.Interface().(option); ok {
				return o.convert(to)
			}
			return from.Interface(), nil // a map's key
		},
	})
	if err == nil {
		err = decoder.Decode(o)
	}
	if first, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return first.Unwrap()
	}
	return err
}

// children returns a list's items, or a map's values.
func (o option) children() []option {
	children := make([]option, len(o.items))
	for i, item := range o.items {
		children[i] = option{item, o.sink, fmt.Sprintf("%s[%d]", o.path, i)}
		if o.kind == mapNode {
			children[i].path = strings.TrimPrefix(o.path+"."+o.keys[i], ".")
		}
	}
	return children
}

// entries returns a map's values by key, without the entry's "type", which is no option.
func (o option) entries() map[string]option {
	entries := map[string]option{}
	for i, child := range o.children() {
		if o.kind == mapNode && child.path != "type" {
			entries[o.keys[i]] = child
		}
	}
	return entries
}

// convert returns what mapstructure is to put in to, or nil if nothing is left to put there.
// It checks the range of numbers, which mapstructure would cut to size.
func (o option) convert(to reflect.Value) (any, error) {
	if o.isNull() {
		return nil, nil
	}
	if to.Kind() == reflect.Pointer {
		return o, nil
	}
	if done, err := o.unmarshal(to); done {
		return nil, err
	}
	number, isNumber := o.number()
	i, isInt := number.Int()
	u, isUint := number.Uint()
	truth, isBool := literal.Bool([]byte(o.text))
	var converted any
	var fits bool
	var wanted string
	switch kind := to.Kind(); {
	case kind == reflect.Interface && to.NumMethod() == 0:
		to.Set(reflect.ValueOf(plainZeros[o.value().Kind()])) // mapstructure decodes into the type that it finds there
		return o, nil
	case kind == reflect.Struct && o.kind == mapNode:
		return o.byField(to)
	case kind == reflect.Struct, kind == reflect.Map:
		converted, fits, wanted = o.entries(), o.kind == mapNode && to.Type().Key().Kind() == reflect.String, "a map"
	case kind == reflect.Slice && o.kind == scalarNode && to.Type().Elem().Kind() == reflect.Uint8:
		to.SetBytes([]byte(o.text))
		return nil, nil
	case kind == reflect.Slice:
		to.SetZero() // a list replaces its default
		converted, fits, wanted = o.children(), o.kind == listNode, "a list"
	case kind == reflect.Array:
		converted, fits, wanted = o.children(), o.kind == listNode && len(o.items) == to.Len(), fmt.Sprintf("a list of %d", to.Len())
	case kind == reflect.String:
		converted, fits, wanted = o.text, o.kind == scalarNode, "text"
	case kind == reflect.Bool:
		converted, fits, wanted = truth, isBool, "true or false"
	case to.CanInt():
		converted, fits, wanted = i, isInt && !to.OverflowInt(i), "a whole number that fits "+kind.String()
	case to.CanUint():
		converted, fits, wanted = u, isUint && !to.OverflowUint(u), "a whole number that fits "+kind.String()
	case to.CanFloat():
		converted, fits, wanted = number.Float(), isNumber && !to.OverflowFloat(number.Float()), "a number that fits "+kind.String()
	default:
		wanted = "a " + to.Type().String() + ", which a config cannot give"
	}
	if !fits {
		return nil, o.errorf("sink %q: option %q must be %s", o.sink, o.path, wanted)
	}
	return converted, nil
}

// unmarshal fills a duration, or a type that has a method to read itself.
func (o option) unmarshal(to reflect.Value) (done bool, err error) {
	target := to.Addr().Interface()
	if d, ok := target.(*time.Duration); ok {
		*d, err = parseDuration(o.text)
	} else if u, ok := target.(encoding.TextUnmarshaler); ok && o.kind == scalarNode {
		err = u.UnmarshalText([]byte(o.text))
	} else if u, ok := target.(json.Unmarshaler); ok {
		err = u.UnmarshalJSON(o.value().AppendJSON(nil))
	} else {
		return false, nil
	}
	switch {
	case err == nil:
		return true, nil
	case patterns().name.MatchString(o.path):
		return true, o.errorf("sink %q: option %q is not a valid %s", o.sink, o.path, to.Type())
	}
	return true, o.errorf("sink %q: option %q: %v", o.sink, o.path, err)
}

// byField returns the options under the Go names of their fields, since mapstructure reads
// only one kind of tag.
func (o option) byField(to reflect.Value) (map[string]option, error) {
	names, fields := optionFields(to.Type())
	options := map[string]option{}
	for i, child := range o.children() {
		key := o.keys[i]
		at := slices.Index(names, key)
		if at < 0 {
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		}
		switch {
		case at < 0 && child.path == "type":
		case at < 0:
			hint := event.DidYouMean(key, names)
			if hint == "" && len(names) > 0 {
				hint = "; it takes " + strings.Join(names, ", ")
			}
			return nil, child.errorf("sink %q has no option %s%s", o.sink, quote(child.path), hint)
		case len(fields[at].Index) == 1:
			options[fields[at].Name] = child
		default:
			if err := child.decodePromoted(to, fields[at].Index); err != nil {
				return nil, err
			}
		}
	}
	return options, nil
}

// decodePromoted fills a field of an embedded struct. mapstructure's Squash would not follow a
// nil pointer there, and would also fill the fields that this one hides.
func (o option) decodePromoted(v reflect.Value, index []int) error {
	for _, i := range index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return o.errorf("sink %q: option %q is behind a nil pointer to an unexported struct", o.sink, o.path)
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return o.decode(v.Addr().Interface())
}

// optionFields lists a struct's options, those of embedded structs included.
func optionFields(t reflect.Type) (names []string, fields []reflect.StructField) {
	for _, f := range reflect.VisibleFields(t) {
		jsonName, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		yamlName, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		tag := cmp.Or(jsonName, yamlName)
		embedded := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
		if f.IsExported() && tag != "-" && (!embedded || tag != "") {
			names = append(names, cmp.Or(tag, f.Name))
			fields = append(fields, f)
		}
	}
	return names, fields
}

// plainZeros gives the type in which a field of type any takes each kind of option.
var plainZeros = map[value.Kind]any{
	value.KindList: []any(nil), value.KindMap: map[string]any(nil), value.KindText: "",
	value.KindBool: false, value.KindInt: 0, value.KindUint: uint64(0), value.KindFloat: 0.0,
}

// A Sink is one entry of sinks.
type Sink struct {
	Type  string
	Place string
	Dir   string // the config's folder, from which the entry's paths start
	Stage string // that it serves, if the entry is the top level's and so serves others too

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
