package codec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// A FieldError says that a parameter has no field.
type FieldError struct {
	Param string
	owner string
	hint  string
}

func (e *FieldError) Error() string {
	return fmt.Sprintf("parameter %q has no field in %s%s", e.Param, e.owner, e.hint)
}

// A pathError says where in a nested value something is wrong.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string {
	return fmt.Sprintf("at %s: %v", shorten(strings.TrimPrefix(e.path, ".")), e.err)
}

func (e *pathError) Unwrap() error { return e.err }

func at(step string, err error) error {
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{step + inner.path, inner.err}
	}
	return &pathError{step, err}
}

func atKey(key string, err error) error { return at("."+shorten(key), err) }
func atIndex(i int, err error) error    { return at("["+strconv.Itoa(i)+"]", err) }

func shorten(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

// mismatch says that the type cannot hold v, and what it takes.
func (s *shape) mismatch(v value.Value, takes string) error {
	shown := shorten(v.String())
	if k := v.Kind(); k == value.KindText || k == value.KindBytes {
		shown = fmt.Sprintf("the %s %q", k, shown)
	}
	return fmt.Errorf("%s does not fit %s, which takes %s", shown, s.typ, takes)
}
