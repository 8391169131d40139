package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFactorsMultiplyToTheSwappedMatrix(t *testing.T) {
	const n = 20
	rng, matrix := rand.New(rand.NewPCG(1, 2)), panel{n: n}
	for range n * n {
		matrix.cells = append(matrix.cells, rng.NormFloat64())
	}
	factors := panel{n: n, cells: slices.Clone(matrix.cells)}
	pivots, err := factors.factorise()
	if err != nil {
		t.Fatal(err)
	}
	for row, pivot := range pivots {
		matrix.swap(row, int(pivot))
	}
	for j := range n {
		for i, want := range matrix.column(j) {
			var got float64
			for k := range min(i, j) + 1 {
				lower := factors.column(k)[i]
				if k == i {
					lower = 1
				}
				got += lower * factors.column(j)[k]
			}
			if math.Abs(got-want) > 1e-12 {
				t.Fatalf("row %d, column %d of LU is %v, want %v", i, j, got, want)
			}
		}
	}
}
