package compat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// arraysFixture holds a campaign of format 2 with array columns. The program below made it, and so must not change.
const arraysFixture = "testdata/arrays"

func sweepArrays(ctx context.Context, t *testing.T, dir string, points int, before func()) {
	type result struct {
		Walk  farm.Array[float64]
		Rows  farm.Array[uint64]
		Flags farm.Array[bool]
		Found any
	}
	path := filepath.Join(dir, "sweep.yaml")
	write(t, path, fmt.Sprintf("name: sweep\nparams: {n: {range: [0, %d]}}\n", points-1))
	s, err := farm.Run(ctx, path, farm.Func("arrays", func(_ context.Context, p struct{ N int }) (r result, _ error) {
		before()
		r.Walk.Data = []float64{float64(p.N), math.Copysign(0, -1), math.Float64frombits(0x7ff8 << 48)} // the one NaN that pg_dump keeps
		r.Rows.Shape = []int{p.N, 2}
		for i := range p.N {
			r.Rows.Data, r.Flags.Data = append(r.Rows.Data, uint64(i), math.MaxUint64), append(r.Flags.Data, i == 0)
		}
		r.Found = farm.Array[int8]{Data: []int8{-int8(p.N)}}
		return r, nil
	}))
	if err != nil && ctx.Err() == nil {
		t.Fatalf("%+v, %v", s, err)
	}
}

func storedCells(t *testing.T) (cells []byte) {
	st, err := store.Open(t.Context(), os.Getenv("FARM_STORE"), "sweep")
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	err = st.Read(t.Context(), store.Query{}, nil, func(r *store.Row) error {
		for _, cell := range r.Cells {
			cells = value.AppendValue(cells, cell)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

func TestStoredArraysResumeWithEveryBit(t *testing.T) {
	if _, err := os.Stat(arraysFixture); *record && errors.Is(err, fs.ErrNotExist) {
		recordStores(t, arraysFixture, func(ctx context.Context, dir string, points int, before func()) {
			sweepArrays(ctx, t, dir, points, before)
		})
	}
	fresh := t.TempDir()
	t.Setenv("FARM_STORE", "sqlite:"+filepath.Join(fresh, "store.sqlite"))
	sweepArrays(t.Context(), t, fresh, 5, func() {})
	want := storedCells(t)
	for _, kind := range []string{"postgres", "sqlite"} {
		var calls atomic.Int64
		sweepArrays(t.Context(), t, unpack(t, filepath.Join(arraysFixture, kind)), 5, func() { calls.Add(1) })
		if got := storedCells(t); calls.Load() != 2 || string(got) != string(want) {
			t.Errorf("in %s, %d tasks ran, want the 2 new ones; the cells are\n%x, want\n%x", kind, calls.Load(), got, want)
		}
	}
}
