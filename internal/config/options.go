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
	if err != nil {
		return err
	}
	err = decoder.Decode(o)
	if first, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return first.Unwrap()
	}
	return err
}

func (o option) child(i int) option {
	if o.kind == listNode {
		return option{o.items[i], o.sink, fmt.Sprintf("%s[%d]", o.path, i)}
	}
	return option{o.items[i], o.sink, strings.TrimPrefix(o.path+"."+o.keys[i], ".")}
}

// isType reports whether the ith key is the entry's "type", which is no option.
func (o option) isType(i int) bool { return o.path == "" && o.keys[i] == "type" }

// convert returns what mapstructure is to put in to, or nil if nothing is left to put there.
// It checks the range of numbers, which mapstructure would cut to size.
func (o option) convert(to reflect.Value) (any, error) {
	if o.isNull() {
		return nil, nil
	}
	if done, err := o.unmarshal(to); done {
		return nil, err
	}
	number, isNumber := o.number()
	i, isInt := number.Int()
	u, isUint := number.Uint()
	truth, isBool := literal.Bool([]byte(o.text))
	switch kind := to.Kind(); {
	case kind == reflect.Pointer:
		return o, nil
	case kind == reflect.Interface && to.NumMethod() == 0:
		to.SetZero() // or its default would fix the type
		plain := o.plain()
		if entry, ok := plain.(map[string]any); ok && o.path == "" {
			delete(entry, "type")
		}
		return plain, nil
	case kind == reflect.Struct && o.kind == mapNode:
		return o.byField(to)
	case kind == reflect.Map && o.kind == mapNode && to.Type().Key().Kind() == reflect.String:
		entries := map[string]option{}
		for i, key := range o.keys {
			if !o.isType(i) {
				entries[key] = o.child(i)
			}
		}
		return entries, nil
	case o.kind == listNode && (kind == reflect.Slice || kind == reflect.Array && to.Len() == len(o.items)):
		to.SetZero() // a list replaces its default
		items := make([]option, len(o.items))
		for i := range items {
			items[i] = o.child(i)
		}
		return items, nil
	case kind == reflect.Slice && o.kind == scalarNode && to.Type().Elem().Kind() == reflect.Uint8:
		to.SetZero()
		return []byte(o.text), nil
	case kind == reflect.String && o.kind == scalarNode:
		return o.text, nil
	case kind == reflect.Bool && isBool:
		return truth, nil
	case to.CanInt() && isInt && !to.OverflowInt(i):
		return i, nil
	case to.CanUint() && isUint && !to.OverflowUint(u):
		return u, nil
	case to.CanFloat() && isNumber && !to.OverflowFloat(number.Float()):
		return number.Float(), nil
	}
	return nil, o.errorf("sink %q: option %q must be %s", o.sink, o.path, wanted(to.Type()))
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
	for i, key := range o.keys {
		child := o.child(i)
		at := slices.Index(names, key)
		if at < 0 {
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
		}
		switch {
		case at < 0 && o.isType(i):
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
