package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/farm"
)

type number struct {
	I int `json:"i"`
}

func numbers(n int) (all []number) {
	for i := range n {
		all = append(all, number{i})
	}
	return all
}

var square = farm.Func("square", func(ctx context.Context, p number) (int, error) {
	if p.I == 0 { // so that the first task can end after later ones
		waitWhileHeld(ctx)
	}
	return p.I * p.I, nil
})

var negate = farm.Func("negate", func(_ context.Context, i int) (int, error) { return -i, nil })

func order(ctx context.Context, c *farm.Campaign, s settings) error {
	return show(square.Map(ctx, c, numbers(s.N)))
}

// fragile fails in a different way for each odd number, until the file "mended" exists.
var fragile = farm.Func("fragile", func(_ context.Context, p number) (int, error) {
	note(p.I)
	switch {
	case exists("mended"):
	case p.I == 1:
		return 7, errors.New("no luck")
	case p.I == 3:
		return 7, farm.Permanent(errors.New("never"))
	case p.I == 5:
		panic("oh dear")
	case p.I == 7:
		os.Exit(3)
	}
	return 10 + p.I, nil
})

func failures(ctx context.Context, c *farm.Campaign, _ settings) error {
	return show(fragile.Map(ctx, c, numbers(8)))
}

// chains runs n chains of dependent calls at once, each through two functions.
func chains(ctx context.Context, c *farm.Campaign, s settings) error {
	results, errs := make([]int, s.N), make([]error, s.N)
	var group sync.WaitGroup
	for i := range s.N {
		group.Go(func() {
			squares, err := square.Map(ctx, c, []number{{i}, {i + 1}})
			errs[i] = err
			if err != nil {
				return
			}
			negated, err := negate.Map(ctx, c, []int{squares[1] - squares[0]})
			errs[i] = err
			if err == nil {
				results[i] = negated[0]
			}
		})
	}
	group.Wait()
	return show(results, errors.Join(errs...))
}

var count = farm.Func("count", func(_ context.Context, p map[string]any) (map[string]any, error) {
	return map[string]any{"keys": len(p)}, nil
})

func shapes(ctx context.Context, c *farm.Campaign, _ settings) error {
	unregistered := farm.Func("unregistered", func(context.Context, int) (int, error) { return 0, nil })
	_, err := unregistered.Map(ctx, c, upTo(1))
	fmt.Println(err)
	return errors.Join(show(square.Map(ctx, c, nil)), show(count.Map(ctx, c, []map[string]any{{"a": 1, "b": "x"}, nil, {}, {"a": 2.5}})))
}

var draw = farm.Func("draw", func(ctx context.Context, _ struct{}) (string, error) {
	return fmt.Sprintf("%d:%x", farm.Info(ctx).Replicate, farm.Rand(ctx).Uint64()), nil
})

func random(ctx context.Context, c *farm.Campaign, _ settings) error {
	fmt.Println(farm.Rand(ctx).Uint64(), farm.Rand(ctx).Uint64())
	return errors.Join(show(draw.Map(ctx, c, make([]struct{}, 2))), show(draw.Map(ctx, c, make([]struct{}, 1))))
}

type message struct {
	Word string `json:"word"`
}

var echo = farm.Func("echo", func(_ context.Context, p message) (string, error) {
	note(p.Word)
	fmt.Println("a task says", p.Word)
	return p.Word, nil
})

// words has a round for each text.
func words(ctx context.Context, c *farm.Campaign, s settings) error {
	for _, text := range s.Texts {
		var round []message
		for word := range strings.FieldsSeq(text) {
			round = append(round, message{word})
		}
		if err := show(echo.Map(ctx, c, round)); err != nil {
			return err
		}
	}
	return nil
}

// end finishes in the way that s names, after one round.
func end(ctx context.Context, c *farm.Campaign, s settings) error {
	if err := show(negate.Map(ctx, c, upTo(3))); err != nil || exists("mended") {
		return err
	}
	switch s.How {
	case "error":
		return errors.New("it diverged")
	case "panic":
		panic("it diverged")
	case "fatal":
		log.Fatal("it diverged")
	case "exit 0":
		os.Exit(0)
	case "killed":
		_ = os.WriteFile("mended", nil, 0o644)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		time.Sleep(time.Hour)
	case "half a line":
		fmt.Print("no newline")
	case "rounds":
		note("waiting")
		for {
			if _, err := square.Map(ctx, c, numbers(2)); err != nil {
				return err
			}
		}
	case "context's error":
		note("waiting")
		<-ctx.Done()
		return ctx.Err()
	case "nil":
		note("waiting")
		<-ctx.Done()
	case "uncancellable":
		note("waiting")
		time.Sleep(time.Hour)
	}
	return nil
}

type load struct {
	Size    int    `json:"size"`
	Padding []byte `json:"padding"`
}

var inflate = farm.Func("inflate", func(_ context.Context, p load) ([]byte, error) { return make([]byte, p.Size), nil })

// oversized asks for a result of n bytes, and passes parameters of n bytes.
func oversized(ctx context.Context, c *farm.Campaign, s settings) error {
	results, err := inflate.Map(ctx, c, []load{{Size: 1}, {Size: s.N}, {Size: 3 << 20}, {Padding: make([]byte, s.N)}, {Size: 2}})
	var sizes []int
	for _, result := range results {
		sizes = append(sizes, len(result))
	}
	return show(sizes, err)
}

// turns has two goroutines, each with its own rounds. The one that How names goes first,
// and the other when that has ended.
func turns(ctx context.Context, c *farm.Campaign, s settings) error {
	var group sync.WaitGroup
	errs := make([]error, 2)
	firstEnded := make(chan struct{})
	for i, name := range []string{"a", "b"} {
		group.Go(func() {
			if name == s.How {
				defer close(firstEnded)
			} else {
				<-firstEnded
			}
			for round := 0; round < s.N && errs[i] == nil; round++ {
				_, errs[i] = echo.Map(ctx, c, []message{{fmt.Sprint(name, round)}})
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}
