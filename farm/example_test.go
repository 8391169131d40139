package farm_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/farmrun/farmrun/farm"
)

// writeConfig puts a config into a folder of its own, which also gets the SQLite store.
func writeConfig(text string) (path string, remove func()) {
	dir, err := os.MkdirTemp("", "farm-example-")
	if err != nil {
		log.Fatal(err)
	}
	path = filepath.Join(dir, "example.yaml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		log.Fatal(err)
	}
	return path, func() { _ = os.RemoveAll(dir) }
}

// A whole program. With a config of three lines,
//
//	program: .
//	params: {darts: 1000000}
//	repeat: 10000
//
// `farmrun -np 64 pi.yaml` fills the table pi, with the columns darts and hits.
func ExampleMain() {
	type Params struct {
		Darts int `json:"darts"`
	}
	type Result struct {
		Hits int `json:"hits"`
	}
	farm.Main(farm.Func("pi", func(ctx context.Context, p Params) (r Result, err error) {
		rng := farm.Rand(ctx)
		for range p.Darts {
			if x, y := rng.Float64(), rng.Float64(); x*x+y*y < 1 {
				r.Hits++
			}
		}
		return r, nil
	}))
}

// A parameter that has no field is found before any task runs.
func ExampleFunc() {
	type Box struct {
		Width  float64 `json:"width"`
		Height float64 `json:"height"`
	}
	area := farm.Func("area", func(_ context.Context, b Box) (float64, error) { return b.Width * b.Height, nil })

	sound, remove := writeConfig("params: {width: [1, 2, 3], height: [0.5, 1]}")
	defer remove()
	summary, err := farm.Run(context.Background(), sound, area)
	fmt.Println(summary.Done, err)

	mistyped, remove := writeConfig("params: {witdh: [1, 2, 3], height: [0.5, 1]}")
	defer remove()
	summary, err = farm.Run(context.Background(), mistyped, area)
	fmt.Println(summary.Done, err != nil)
	// Output:
	// 6 <nil>
	// 0 true
}

// A second call finds the results of the first, and runs nothing.
func ExampleRun() {
	type Params struct{ N int }
	square := farm.Func("square", func(_ context.Context, p Params) (int, error) { return p.N * p.N, nil })

	config, remove := writeConfig("params: {n: {range: [1, 100]}}")
	defer remove()
	for range 2 {
		summary, err := farm.Run(context.Background(), config, square)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(summary.Done, "done,", summary.Ran, "ran")
	}
	// Output:
	// 100 done, 100 ran
	// 100 done, 0 ran
}

// A task draws the same numbers wherever and whenever it runs.
func ExampleRand() {
	roll := farm.Func("roll", func(ctx context.Context, _ struct{}) ([]int, error) {
		rng := farm.Rand(ctx)
		dice := []int{1 + rng.IntN(6), 1 + rng.IntN(6), 1 + rng.IntN(6), 1 + rng.IntN(6)}
		fmt.Println(dice)
		return dice, nil
	})
	for range 2 {
		config, remove := writeConfig("seed: 42")
		defer remove()
		if _, err := farm.Run(context.Background(), config, roll); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// [2 2 3 6]
	// [2 2 3 6]
}

func ExampleInfo() {
	solve := farm.Func("solve", func(ctx context.Context, _ struct{}) (bool, error) {
		info := farm.Info(ctx)
		fmt.Println("replicate", info.Replicate, "attempt", info.Attempt)
		if info.Attempt == 1 {
			return false, errors.New("the licence server is busy")
		}
		return true, nil
	})
	config, remove := writeConfig("repeat: 2")
	defer remove()
	if _, err := farm.Run(context.Background(), config, solve); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// replicate 0 attempt 1
	// replicate 0 attempt 2
	// replicate 1 attempt 1
	// replicate 1 attempt 2
}

func ExamplePermanent() {
	type Params struct{ T float64 }
	beta := farm.Func("beta", func(ctx context.Context, p Params) (float64, error) {
		if p.T <= 0 {
			fmt.Println("attempt", farm.Info(ctx).Attempt, "at T =", p.T)
			return 0, farm.Permanent(errors.New("T must be above 0"))
		}
		return 1 / p.T, nil
	})
	config, remove := writeConfig("params: {T: [0, 1, 2]}\nretries: 5")
	defer remove()
	summary, _ := farm.Run(context.Background(), config, beta)
	fmt.Println(summary.Done, "done,", summary.Failed, "failed")
	// Output:
	// attempt 1 at T = 0
	// 2 done, 1 failed
}
