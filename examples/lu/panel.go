package main

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A panel is neighbouring columns of an n by n matrix, one after the other.
type panel struct {
	n, first int
	cells    []float64
}

func (p panel) width() int { return len(p.cells) / p.n }

func (p panel) column(j int) []float64 { return p.cells[j*p.n : (j+1)*p.n] }

// factorise eliminates below the diagonal in a panel that all earlier ones have updated. It
// returns the row that each column swapped with, as floats so that they travel with the cells.
func (p panel) factorise() (pivots []float64, err error) {
	for j := range p.width() {
		column, row := p.column(j), p.first+j
		pivot := row
		for i := row; i < p.n; i++ {
			if math.Abs(column[i]) > math.Abs(column[pivot]) {
				pivot = i
			}
		}
		if column[pivot] == 0 {
			return nil, fmt.Errorf("the matrix is singular at column %d", row)
		}
		pivots = append(pivots, float64(pivot))
		p.swap(row, pivot)
		for i := row + 1; i < p.n; i++ {
			column[i] /= column[row]
		}
		for right := j + 1; right < p.width(); right++ {
			eliminate(p.column(right), column, row)
		}
	}
	return pivots, nil
}

// update repeats another panel's swaps and, if that one lies to the left, its eliminations.
func (p panel) update(done panel, pivots []float64) {
	for j, pivot := range pivots {
		p.swap(done.first+j, int(pivot))
	}
	if p.first < done.first {
		return
	}
	for right := range p.width() {
		for j := range done.width() {
			eliminate(p.column(right), done.column(j), done.first+j)
		}
	}
}

func (p panel) swap(a, b int) {
	for j := range p.width() {
		column := p.column(j)
		column[a], column[b] = column[b], column[a]
	}
}

func eliminate(column, multipliers []float64, row int) {
	for i := row + 1; i < len(column); i++ {
		column[i] -= float64(multipliers[i] * column[row]) // the conversion rounds alike on every processor
	}
}

func encode(numbers []float64) []byte {
	b := make([]byte, 0, 8*len(numbers))
	for _, v := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

func decode(b []byte) []float64 {
	numbers := make([]float64, len(b)/8)
	for i := range numbers {
		numbers[i] = math.Float64frombits(binary.LittleEndian.Uint64(b[8*i:]))
	}
	return numbers
}
