package main

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/farmrun/farmrun/sink"
	"github.com/farmrun/farmrun/sink/sinktest"
)

func TestHistogramCountsEachResultOnce(t *testing.T) {
	sinktest.Run(t, sinktest.Suite{
		Open:    open,
		Options: map[string]any{"path": "steps.json", "width": 1}, // a bin for each result
		Field:   "steps",
		Held: func(spec sink.Spec) (held []int, err error) {
			var h histogram
			saved, err := os.ReadFile(spec.Path("steps.json"))
			if err == nil {
				err = json.Unmarshal(saved, &h)
			}
			for steps, count := range h.Bins {
				held = append(held, slices.Repeat([]int{steps}, count)...)
			}
			return held, err
		},
	})
}
