package farm_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/sink"
)

type grid = farm.Array[float32]

// gridSink reads each result both as an array and as plain slices.
type gridSink struct {
	arrays []grid
	slices [][][]float64
}

func (s *gridSink) Write(_ context.Context, b sink.Batch) error {
	for i := range b.Len() {
		s.arrays, s.slices = append(s.arrays, grid{}), append(s.slices, nil)
		if err := b.Result(i, &s.arrays[len(s.arrays)-1]); err != nil {
			return err
		}
		if err := b.Result(i, &s.slices[len(s.slices)-1]); err != nil {
			return err
		}
	}
	return nil
}

func (*gridSink) Close() error { return nil }

func TestArraysReachDriversReplaysAndSinks(t *testing.T) {
	config := filepath.Join(t.TempDir(), "arrays.yaml")
	if err := os.WriteFile(config, []byte("sinks: [{type: grids}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	halve := farm.Func("halve", func(_ context.Context, in farm.Array[int]) (grid, error) {
		out := grid{Shape: in.Shape}
		for _, n := range in.Data {
			out.Data = append(out.Data, float32(n)/2)
		}
		return out, nil
	})
	in := []farm.Array[int]{{Shape: []int{2, 1}, Data: []int{3, math.MinInt64}}, {Shape: []int{0, 3}}, {Shape: []int{0, 2}}}
	want := []grid{{[]int{2, 1}, []float32{1.5, -1 << 62}}, {[]int{0, 3}, []float32{}}, {[]int{0, 2}, []float32{}}}
	var followed gridSink
	open := func(context.Context, sink.Spec) (sink.Sink, error) { return &followed, nil }
	for _, ran := range []int64{3, 0} {
		s, err := farm.Run(t.Context(), config, halve, farm.Sink("grids", open), farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
			for i := range in {
				got, err := halve.Map(ctx, c, in[i:i+1])
				if err != nil {
					return err
				}
				if !reflect.DeepEqual(got[0], want[i]) {
					t.Errorf("got %v, want %v", got[0], want[i])
				}
			}
			return nil
		}))
		if err != nil || s.Ran != ran {
			t.Fatalf("%+v, %v; want %d tasks run", s, err, ran)
		}
	}
	if !reflect.DeepEqual(followed.arrays, want) || !reflect.DeepEqual(followed.slices, [][][]float64{{{1.5}, {-1 << 62}}, {}, {}}) {
		t.Errorf("the sink got %v", followed)
	}
}

func TestArrayOfTheWrongShapeFailsItsTask(t *testing.T) {
	type result struct{ Field grid }
	s, err := run(t.Context(), t, "params: {i: [5, 6]}", farm.Func("f", func(_ context.Context, p numbered) (result, error) {
		return result{grid{Shape: []int{2, 3}, Data: make([]float32, p.I)}}, nil
	}))
	expectExit(t, err, 1, "at Field: an array of shape [2 3] has 6 elements, but its data has 5")
	if s.Done != 1 || s.Failed != 1 {
		t.Errorf("%+v", s)
	}
}

func TestListParameterFillsAnArray(t *testing.T) {
	type params struct{ M farm.Array[uint8] }
	var got params
	take := farm.Func("f", func(_ context.Context, p params) (bool, error) {
		got = p
		return true, nil
	})
	if _, err := run(t.Context(), t, "params: {M: [[[1, 2, 3], [4, 5, 6]]]}", take); err != nil {
		t.Fatal(err)
	}
	if want := (farm.Array[uint8]{Shape: []int{2, 3}, Data: []uint8{1, 2, 3, 4, 5, 6}}); !reflect.DeepEqual(got.M, want) {
		t.Errorf("got %v", got.M)
	}
	for list, text := range map[string]string{"[[1, 2], [3]]": "lists of one length", "[1, null]": "no null", "[256]": "from 0 to 255", "7": "takes a list"} {
		_, err := run(t.Context(), t, "params: {M: ["+list+"]}", take)
		expectExit(t, err, 2, text)
	}
}
