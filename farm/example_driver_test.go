package farm_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/farmrun/farmrun/farm"
)

// runDriver runs a program's parts on a new campaign with this config. A real program passes
// them to farm.Main.
func runDriver(config string, opts ...farm.Option) {
	path, remove := writeConfig(config)
	defer remove()
	if _, err := farm.Run(context.Background(), path, opts...); err != nil {
		panic(err)
	}
}

// Each round narrows an interval around a cube root, by the results of the round before.
func ExampleDriver() {
	type Point struct{ X float64 }
	cube := farm.Func("cube", func(_ context.Context, p Point) (float64, error) { return p.X * p.X * p.X, nil })

	runDriver("params: {target: 2}", cube, farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
		var params struct{ Target float64 }
		if err := c.Params(&params); err != nil {
			return err
		}
		root := 0.0
		for step := 1.0; step > 1e-6; step /= 10 {
			points := make([]Point, 10)
			for i := range points {
				points[i].X = root + float64(i)*step
			}
			cubes, err := cube.Map(ctx, c, points)
			if err != nil {
				return err
			}
			for i := range cubes {
				if cubes[i] <= params.Target {
					root = points[i].X
				}
			}
		}
		fmt.Printf("%.4f\n", root)
		return nil
	}))
	// Output: 1.2599
}

// A driver can go on without the tasks that failed.
func ExampleMapError() {
	type Divisor struct{ N int }
	divide := farm.Func("divide", func(_ context.Context, d Divisor) (int, error) {
		if d.N == 0 {
			return 0, farm.Permanent(errors.New("division by zero"))
		}
		return 12 / d.N, nil
	})

	runDriver("name: divide", divide, farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
		results, err := divide.Map(ctx, c, []Divisor{{2}, {0}, {4}})
		if failures, ok := errors.AsType[*farm.MapError](err); ok {
			fmt.Println(results, failures.Failed)
			return nil
		}
		return err
	}))
	// Output: [6 0 3] map[1:division by zero]
}

// Data that many tasks read is sent once to each host, and not with every task.
func ExampleCampaign_Share() {
	type Span struct{ From, To int }
	cut := farm.Func("cut", func(ctx context.Context, s Span) (string, error) {
		return string(farm.Shared(ctx, "genome")[s.From:s.To]), nil
	})

	runDriver("name: cut", cut, farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
		if err := c.Share(ctx, "genome", []byte("GATTACA")); err != nil {
			return err
		}
		pieces, err := cut.Map(ctx, c, []Span{{0, 3}, {3, 7}})
		fmt.Println(pieces)
		return err
	}))
	// Output: [GAT TACA]
}

// Each member finds its share of the primes, and member 0 gathers them.
func ExampleTeam() {
	type Range struct{ Below int }
	primes := farm.Team("primes", func(ctx context.Context, comm *farm.Comm, r Range) (int, error) {
		var found []byte
		for n := 2 + comm.Rank(); n < r.Below; n += comm.Size() {
			divisor := 2
			for n%divisor != 0 {
				divisor++
			}
			if divisor == n {
				found = append(found, byte(n))
			}
		}
		all, err := comm.Gather(ctx, 0, found)
		count := 0
		for _, found := range all {
			count += len(found)
		}
		return count, err
	})

	runDriver("name: primes", primes, farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
		counts, err := primes.Run(ctx, c, Range{Below: 100})
		if err != nil {
			return err
		}
		fmt.Println(counts[0])
		return nil
	}))
	// Output: 25
}
