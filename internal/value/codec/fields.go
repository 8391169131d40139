package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
)

// A field is a struct's field, or one that is promoted from an embedded struct.
type field struct {
	name   string
	goName string
	index  []int
	typ    reflect.Type
	shape  *shape
	direct direct
	// optional says that a sweep need not have a parameter for it.
	optional bool
}

func (b builder) fillStruct(s *shape) error {
	all, err := listFields(s.typ, nil, nil)
	if err != nil {
		return err
	}
	if len(all) == 0 && onlyUnexported(s.typ) {
		return fmt.Errorf("%s has only unexported fields; start their names with a capital letter", s.typ)
	}
	nearest := map[string]int{} // as in Go, a field hides those that are embedded more deeply
	for _, f := range all {
		if depth, ok := nearest[f.name]; !ok || len(f.index) < depth {
			nearest[f.name] = len(f.index)
		}
	}
	s.byName = map[string]int{}
	for _, f := range all {
		if len(f.index) > nearest[f.name] {
			continue
		}
		if i, ok := s.byName[f.name]; ok {
			return fmt.Errorf("fields %s and %s of %s are both named %q; give one another json tag",
				s.fields[i].goName, f.goName, s.typ, f.name)
		}
		f.shape, err = b.shape(f.typ)
		if err != nil {
			return fmt.Errorf("field %s of %s: %w", f.goName, s.typ, err)
		}
		f.direct = directOf(s.typ, f)
		s.byName[f.name] = len(s.fields)
		s.fields = append(s.fields, f)
	}
	return nil
}

func onlyUnexported(t reflect.Type) bool {
	found := false
	for f := range t.Fields() {
		if f.IsExported() {
			return false
		}
		found = found || f.Type.Size() > 0
	}
	return found
}

func listFields(t reflect.Type, index []int, outer []reflect.Type) ([]field, error) {
	if slices.Contains(outer, t) {
		return nil, nil
	}
	var all []field
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		optional := f.Type.Kind() == reflect.Pointer || slices.ContainsFunc(strings.Split(options, ","), isOmit)
		at := slices.Concat(index, f.Index)
		switch inner := embeddedStruct(f); {
		case tag == "-":
		case inner != nil && name == "":
			promoted, err := listFields(inner, at, append(outer, t))
			if err != nil {
				return nil, err
			}
			if len(promoted) > 0 && !f.IsExported() && f.Type.Kind() == reflect.Pointer {
				return nil, fmt.Errorf("field %s of %s is a pointer to an unexported struct, which cannot be filled; embed the struct itself", f.Name, t)
			}
			for _, p := range promoted {
				p.optional = p.optional || optional
				all = append(all, p)
			}
		case f.IsExported():
			if name == "" {
				name = f.Name
			}
			all = append(all, field{name: name, goName: f.Name, index: at, typ: f.Type, optional: optional})
		case inner != nil:
			return nil, fmt.Errorf("field %s of %s is unexported but has a json tag; give it an exported name", f.Name, t)
		}
	}
	return all, nil
}

func isOmit(option string) bool { return option == "omitempty" || option == "omitzero" }

// embeddedStruct returns the struct that f embeds if its fields are promoted, or else nil.
func embeddedStruct(f reflect.StructField) reflect.Type {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !f.Anonymous || t.Kind() != reflect.Struct || IsArray(t) || f.IsExported() && writer(t) != formNone {
		return nil
	}
	return t
}

// in returns the field of v. Behind a nil embedded pointer it is the invalid Value, unless
// the caller means to fill it.
func (f *field) in(v reflect.Value, fill bool) reflect.Value {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() && !fill {
				return reflect.Value{}
			}
			v = pointee(v)
		}
		v = v.Field(i)
	}
	return v
}

// pointee returns what v points to, which it makes if v is nil.
func pointee(v reflect.Value) reflect.Value {
	if v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return v.Elem()
}

// match returns the field of each name, or -1. Exact matches are served first, so that T
// and t can both find theirs.
func (s *shape) match(names []string) []int {
	found, taken := make([]int, len(names)), make([]bool, len(s.fields))
	for i, name := range names {
		found[i] = -1
		if j, ok := s.byName[name]; ok {
			found[i], taken[j] = j, true
		}
	}
	for i, name := range names {
		for j := 0; found[i] < 0 && j < len(s.fields); j++ {
			if !taken[j] && strings.EqualFold(name, s.fields[j].name) {
				found[i], taken[j] = j, true
			}
		}
	}
	return found
}

// hint suggests one of the fields that match has left free.
func (s *shape) hint(name string, found []int) string {
	for _, f := range s.fields {
		if strings.EqualFold(name, f.name) {
			return fmt.Sprintf("; %q is taken by another spelling of the name, so add a field", f.name)
		}
	}
	return event.DidYouMean(name, s.unmatched(found))
}

func (s *shape) unmatched(found []int) []string {
	var names []string
	for j, f := range s.fields {
		if !slices.Contains(found, j) {
			names = append(names, f.name)
		}
	}
	return names
}
