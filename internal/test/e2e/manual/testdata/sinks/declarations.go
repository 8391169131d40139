// Package snippets declares what the Go snippets of docs/sinks.md leave to the reader.
package snippets

import (
	"context"

	"github.com/farmrun/farmrun/sink"
)

type (
	Params struct{}
	Result struct{ Energy float64 }
)

type histogram struct {
	sink.Sink
	Seq int64
}

var (
	simulate    func(context.Context, Params) (Result, error)
	readNumbers func(path string) ([]int, error)

	_ sink.Resumer = (*histogram)(nil)
)
