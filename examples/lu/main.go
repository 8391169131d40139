// Lu factorises a matrix into lower and upper triangles, with partial pivoting:
//
//	farmrun configs/lu.yaml
//
// The driver shares the matrix. In one team step its panels, which are blocks of columns, are
// dealt round the members. Each panel's owner in turn factorises and broadcasts it, and all
// update the panels that they hold.
package main

import (
	"context"
	"fmt"
	"math"

	"github.com/farmrun/farmrun/farm"
)

// Shape is filled from the config's params, and is the step's parameters too.
type Shape struct {
	N     int `json:"n"`     // rows and columns
	Block int `json:"block"` // columns in a panel
}

// A Part is one member's result.
type Part struct {
	Columns []byte `json:"columns"` // of its panels, factorised
}

var factorise = farm.Team("factorise", func(ctx context.Context, comm *farm.Comm, s Shape) (Part, error) {
	matrix := farm.Shared(ctx, "matrix")
	mine := map[int]panel{}
	for k := comm.Rank(); k < s.panels(); k += comm.Size() {
		first, end := s.columns(k)
		mine[k] = panel{n: s.N, first: first, cells: decode(matrix[8*first*s.N : 8*end*s.N])}
	}
	for k := range s.panels() {
		owner := k % comm.Size()
		var message []byte
		if comm.Rank() == owner {
			pivots, err := mine[k].factorise()
			if err != nil {
				return Part{}, farm.Permanent(err)
			}
			message = append(encode(pivots), encode(mine[k].cells)...)
		}
		message, err := comm.Broadcast(ctx, owner, message)
		if err != nil {
			return Part{}, err
		}
		first, end := s.columns(k)
		numbers := decode(message)
		for j, p := range mine {
			if j != k {
				p.update(panel{n: s.N, first: first, cells: numbers[end-first:]}, numbers[:end-first])
			}
		}
	}
	var part Part
	for k := comm.Rank(); k < s.panels(); k += comm.Size() {
		part.Columns = append(part.Columns, encode(mine[k].cells)...)
	}
	return part, nil
})

func (s Shape) panels() int { return (s.N + s.Block - 1) / s.Block }

func (s Shape) columns(panel int) (first, end int) {
	return panel * s.Block, min((panel+1)*s.Block, s.N)
}

func drive(ctx context.Context, c *farm.Campaign) error {
	var s Shape
	if err := c.Params(&s); err != nil {
		return err
	}
	if s.N < 1 || s.Block < 1 {
		return fmt.Errorf("the params n and block must be at least 1, not %d and %d", s.N, s.Block)
	}
	rng, matrix := farm.Rand(ctx), make([]float64, s.N*s.N)
	for i := range matrix {
		matrix[i] = rng.NormFloat64()
	}
	if err := c.Share(ctx, "matrix", encode(matrix)); err != nil {
		return err
	}
	parts, err := factorise.Run(ctx, c, s)
	if err != nil {
		return err
	}
	if _, err := (panel{n: s.N, cells: matrix}).factorise(); err != nil { // serially, as one panel
		return err
	}
	var logDeterminant float64
	for i, got := range decode(assemble(s, parts)) {
		if got != matrix[i] {
			return fmt.Errorf("row %d, column %d is %v, and in the serial factors %v", i%s.N, i/s.N, got, matrix[i])
		}
		if i%s.N == i/s.N {
			logDeterminant += math.Log(math.Abs(got))
		}
	}
	fmt.Printf("log |det| = %.12g, from the same factors as the serial elimination\n", logDeterminant)
	return nil
}

// assemble puts the members' panels back in order.
func assemble(s Shape, parts []Part) (matrix []byte) {
	for k := range s.panels() {
		first, end := s.columns(k)
		part, size := &parts[k%len(parts)], 8*(end-first)*s.N
		matrix, part.Columns = append(matrix, part.Columns[:size]...), part.Columns[size:]
	}
	return matrix
}

func main() { farm.Main(factorise, farm.Driver(drive)) }
