package main

import (
	"context"
	"fmt"

	"github.com/farmrun/farmrun/farm"
)

type Doubled struct {
	Twice int                 `json:"twice"`
	Pair  farm.Array[float32] `json:"pair"`
	Raw   []byte              `json:"raw"`
}

// double is a stage after step. It takes no inherited parameter, and only a part of the result.
func double(_ context.Context, p struct{ Step struct{ Square int } }) (Doubled, error) {
	return Doubled{2 * p.Step.Square, farm.Array[float32]{Data: []float32{0.1, float32(p.Step.Square)}}, []byte{0, 255}}, nil
}

type Row struct {
	I int `json:"i"`
	Doubled
}

func total(_ context.Context, p struct{ Double []Row }) (string, error) {
	return fmt.Sprint(p.Double), nil
}
