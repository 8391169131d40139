// Drivers is the program of the tests of rounds. The parameter "driver" chooses its driver, which
// prints what it saw for the test to judge.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/farmrun/farmrun/farm"
)

type settings struct {
	Driver string        `json:"driver"`
	How    string        `json:"how"`
	N      int           `json:"n"`
	Texts  []string      `json:"texts"`
	Wait   time.Duration `json:"wait"`
}

var drivers = map[string]func(context.Context, *farm.Campaign, settings) error{
	"params": func(_ context.Context, _ *farm.Campaign, s settings) error {
		fmt.Printf("%+v\n", s)
		return nil
	},
	"order": order, "failures": failures, "chains": chains, "shapes": shapes, "random": random, "walk": walk,
	"turns": turns, "exact": exact, "rebuilt": rebuilt, "words": words, "end": end, "oversized": oversized,
	"share": share, "reshare": reshare, "bulk": bulk,
	"flood": flood, "exchange": exchange, "broadcast": broadcast, "faulty": faulty, "steps": steps,
}

func main() {
	farm.Main(square, negate, fragile, count, draw, mix, extremes, pair(), echo, inflate, readShared,
		floodStep, exchangeStep, broadcastStep, faultyStep, sumStep,
		farm.Driver(func(ctx context.Context, c *farm.Campaign) error {
			s := settings{N: 10}
			if err := c.Params(&s); err != nil {
				return err
			}
			return drivers[s.Driver](ctx, c, s)
		}))
}

// note adds a line to the file "journal", which thus tells what really ran.
func note(what any) {
	f, err := os.OpenFile("journal", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		panic(err)
	}
	defer f.Close()
	fmt.Fprintln(f, what)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// waitWhileHeld lets a test keep the program at one point, with the file "hold".
func waitWhileHeld(ctx context.Context) {
	for exists("hold") && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// show prints a call's results and then its failures, and returns any other error.
func show[R any](results []R, err error) error {
	failure, ok := errors.AsType[*farm.MapError](err)
	if err != nil && !ok {
		return err
	}
	fmt.Println(results)
	if ok {
		for _, i := range slices.Sorted(maps.Keys(failure.Failed)) {
			fmt.Printf("%d: %v\n", i, failure.Failed[i])
		}
	}
	return nil
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}
