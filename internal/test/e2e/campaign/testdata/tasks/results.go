package main

import (
	"context"
	"math"

	"github.com/farmrun/farmrun/farm"
)

// AwkwardParams has names that a database would confuse, refuse or cut.
type AwkwardParams struct {
	Upper  float64 `json:"T"`
	Lower  float64 `json:"t"`
	System int     `json:"xmin"`
	Word   string  `json:"select"`
	Long   int     `json:"a_name_that_goes_on_for_longer_than_postgresql_allows_any_name_to_be_1"`
	Longer int     `json:"a_name_that_goes_on_for_longer_than_postgresql_allows_any_name_to_be_2"`
}

type AwkwardResult struct {
	Same     float64          `json:"T"`
	Spaced   int64            `json:"least int"`
	NaN      float64          `json:"nan"`
	Up       float64          `json:"up"`
	Down     float64          `json:"down"`
	Zero     float64          `json:"zero"`
	Tiny     float64          `json:"tiny"`
	Largest  uint64           `json:"largest"`
	Bytes    []byte           `json:"bytes"`
	Text     string           `json:"text"`
	Nested   map[string][]int `json:"nested"`
	Optional *int             `json:"rowid"`
}

func awkward(_ context.Context, p AwkwardParams) (AwkwardResult, error) {
	return AwkwardResult{
		Same: p.Upper + p.Lower, Spaced: math.MinInt64, NaN: math.NaN(), Up: math.Inf(1), Down: math.Inf(-1),
		Zero: math.Copysign(0, -1), Tiny: math.SmallestNonzeroFloat64, Largest: math.MaxUint64,
		Bytes: []byte{0, 0xff, '\n'}, Text: "a\x00b\xffé", Nested: map[string][]int{"b": {1, 2}, "a": {}},
	}, nil
}

// evolving returns one function as its author might rewrite it.
func evolving(version string) farm.Option {
	type params struct {
		I int `json:"i"`
	}
	type first struct {
		Score int `json:"score"`
	}
	type wider struct {
		Score int    `json:"score"`
		Note  string `json:"note"`
	}
	type retyped struct {
		Score string `json:"score"`
	}
	switch version {
	case "wider":
		return farm.Func("evolving", func(_ context.Context, p params) (wider, error) { return wider{p.I, "new"}, nil })
	case "retyped":
		return farm.Func("evolving", func(context.Context, params) (retyped, error) { return retyped{"high"}, nil })
	}
	return farm.Func("evolving", func(_ context.Context, p params) (first, error) { return first{p.I}, nil })
}
