// Package snippets declares what the Go snippets of docs/rounds.md leave to the reader.
package snippets

import "math/rand/v2"

type (
	Settings  struct{ Generations int }
	Candidate struct{}
	Score     struct{}
	Params    struct{}
	Part      struct{}
)

var (
	firstGeneration func(*rand.Rand) []Candidate
	breed           func(*rand.Rand, []Candidate, []Score) []Candidate
)
