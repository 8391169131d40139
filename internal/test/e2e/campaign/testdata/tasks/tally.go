package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/farmrun/farmrun/sink"
)

// A tally writes a line for each result. With a fault, it does so only once the file
// "mended" exists.
type tally struct {
	Path  string `json:"path"`
	Fault string `json:"fault"`
}

func openTally(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	t := new(tally)
	return t, spec.Decode(t)
}

func (t *tally) Write(_ context.Context, batch sink.Batch) error {
	switch {
	case t.Fault == "panic" && !exists("mended"):
		panic("the tally overflowed")
	case t.Fault == "error" && !exists("mended"):
		return errors.New("the tally is full")
	}
	for i := range batch.Len() {
		var p Step
		var r StepResult
		if err := errors.Join(batch.Params(i, &p), batch.Result(i, &r)); err != nil {
			return err
		}
		if err := note(t.Path, fmt.Sprint(batch.Seq(i), p.I, r.Square)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) Close() error { return nil }
