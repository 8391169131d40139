package task

import (
	"fmt"
	"slices"

	"github.com/farmrun/farmrun/internal/value"
)

func init() {
	Register(new(SweepFunction))
	Register(new(DriverFunctions))
}

// SweepFunction is the Spec of a sweep over one Go function.
type SweepFunction struct {
	Name   string
	Params []string // the sweep's
}

// Open is part of Spec.
func (s *SweepFunction) Open(slot *SlotInfo) (Runner, error) {
	i := slices.IndexFunc(slot.Functions, func(f *Function) bool { return f.Name == s.Name })
	if i < 0 {
		return nil, fmt.Errorf("this copy of the program has no function %q", s.Name)
	}
	_, call, err := slot.Functions[i].Bind(s.Params)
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
