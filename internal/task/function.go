package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
)

// A Call runs one attempt and appends its result to dst. It serves one goroutine.
type Call func(ctx context.Context, params value.Value, dst []byte) ([]byte, error)

// A Function is a task function of the user's program.
type Function struct {
	Name string
	Team bool // it runs on every worker at once
	// Err says why the function cannot be used. Registering cannot return it, so whoever
	// starts a campaign does.
	Err             error
	Params, Results []value.Column
	// Bind prepares calls with a sweep's parameters.
	Bind func(names []string, stage codec.Stage) (Binding, Call, error)
	// Driven prepares calls with parameters that a driver encoded.
	Driven func() Call
}

// A Binding tells how a sweep's parameters meet a function's fields.
type Binding interface {
	Check(param int, v value.Value) error
	CheckInput(columns []string, list bool) error
	Types() []value.Type
	Unset() []string
}

// Typed is a Function together with the codecs of its types.
type Typed[P, R any] struct {
	Function
	In  *codec.Codec[P]
	Out *codec.Codec[R]
}

// New erases the types of fn.
func New[P, R any](name string, fn func(context.Context, P) (R, error)) *Typed[P, R] {
	t := &Typed[P, R]{Function: Function{Name: name}}
	var errIn, errOut error
	t.In, errIn = codec.New[P]()
	t.Out, errOut = codec.New[R]()
	if fn == nil {
		errIn = errors.New("it is nil")
	}
	if err := errors.Join(errIn, errOut); err != nil {
		t.Err = fmt.Errorf("function %q: %w", name, err)
		return t
	}
	t.Params, t.Results = t.In.Columns(), t.Out.Columns()
	if _, err := t.In.Bind(nil, codec.Stage{}); err != nil && len(t.Params) == 1 { // P is one value, with no fields
		t.Params = []value.Column{{Name: "input", Type: t.Params[0].Type}}
	}
	t.Driven = func() Call { return t.call(fn, t.In.Decode) }
	t.Bind = func(names []string, stage codec.Stage) (Binding, Call, error) {
		binding, err := t.In.Bind(names, stage)
		if err != nil {
			return nil, nil, err
		}
		return binding, t.call(fn, binding.Decode), nil
	}
	return t
}

func (t *Typed[P, R]) call(fn func(context.Context, P) (R, error), decode func(value.Value, *P) error) Call {
	var p P // p and r live here so that an attempt allocates neither
	var r R
	return func(ctx context.Context, params value.Value, dst []byte) (out []byte, err error) {
		if err := decode(params, &p); err != nil {
			return dst, Permanent(err)
		}
		r, err = fn(ctx, p)
		if err != nil {
			return dst, err
		}
		out, err = t.Out.Append(dst, &r)
		p, r = *new(P), *new(R)
		return out, Permanent(err)
	}
}

func init() {
	Register(new(SweepFunction))
	Register(new(DriverFunctions))
}

// SweepFunction is the Spec of a sweep over one Go function.
type SweepFunction struct {
	Name   string
	Params []string // the sweep's, and then a stage's input
	Stage  codec.Stage
}

// Open is part of Spec.
func (s *SweepFunction) Open(slot *SlotInfo) (Runner, error) {
	i := slices.IndexFunc(slot.Functions, func(f *Function) bool { return f.Name == s.Name })
	if i < 0 {
		return nil, fmt.Errorf("this copy of the program has no function %q", s.Name)
	}
	_, call, err := slot.Functions[i].Bind(s.Params, s.Stage)
	return functionRunner{call}, err
}

// DriverFunctions is the Spec of a driver's tasks, each of which names one of the program's functions.
type DriverFunctions struct{}

// Open is part of Spec.
func (*DriverFunctions) Open(slot *SlotInfo) (Runner, error) {
	var calls functionRunner
	for _, f := range slot.Functions {
		calls = append(calls, f.Driven())
	}
	return calls, nil
}

type functionRunner []Call

func (r functionRunner) Run(c *Context, params value.Value, dst []byte) ([]byte, error) {
	return r[c.Function](c, params, dst)
}

func (functionRunner) Close() error { return nil }
