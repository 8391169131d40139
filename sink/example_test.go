package sink_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/farmrun/farmrun/farm"
	"github.com/farmrun/farmrun/sink"
)

type Params struct {
	N int `json:"n"`
}

type Result struct {
	Square int `json:"square"`
}

func square(_ context.Context, p Params) (Result, error) { return Result{p.N * p.N}, nil }

// run runs a config in dir. A program would call farm.Main with the same options.
func run(dir, config string, custom farm.Option) {
	path := filepath.Join(dir, "squares.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		log.Fatal(err)
	}
	if _, err := farm.Run(context.Background(), path, farm.Func("square", square), custom); err != nil {
		log.Fatal(err)
	}
}

// An alarm prints the results above a limit. After a kill it may print one again.
type alarm struct {
	Above int `json:"above"`
}

func (a *alarm) Write(_ context.Context, batch sink.Batch) error {
	for i := range batch.Len() {
		var p Params
		var r Result
		if err := errors.Join(batch.Params(i, &p), batch.Result(i, &r)); err != nil {
			return err
		}
		if r.Square > a.Above {
			fmt.Printf("%s: n=%d gives %d\n", batch.Table(), p.N, r.Square)
		}
	}
	return nil
}

func (a *alarm) Close() error { return nil }

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	open := func(_ context.Context, spec sink.Spec) (sink.Sink, error) {
		a := &alarm{Above: 1000} // the default
		return a, spec.Decode(a)
	}
	run(dir, `
params: {n: {range: [1, 10]}}
sinks: [{type: alarm, above: 90}]
`, farm.Sink("alarm", open))
	// Output: squares: n=10 gives 100
}

// A total adds results up, so it must get each exactly once.
type total struct {
	path string
	Seq  int64
	Sum  int
}

func openTotal(_ context.Context, spec sink.Spec) (sink.Sink, error) {
	t := &total{path: spec.Path("total.json")}
	saved, err := os.ReadFile(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	return t, errors.Join(err, json.Unmarshal(saved, t))
}

func (t *total) Write(_ context.Context, batch sink.Batch) error {
	next := *t
	for i := range batch.Len() {
		var r Result
		if err := batch.Result(i, &r); err != nil {
			return err
		}
		next.Seq, next.Sum = batch.Seq(i), next.Sum+r.Square
	}
	text, _ := json.Marshal(next)
	if err := os.WriteFile(t.path+".tmp", text, 0o600); err != nil {
		return err
	}
	if err := os.Rename(t.path+".tmp", t.path); err != nil { // saves Seq and Sum together
		return err
	}
	*t = next
	return nil
}

func (t *total) LastSeq(context.Context) (int64, error) { return t.Seq, nil }

func (t *total) Close() error {
	fmt.Println("the total is", t.Sum)
	return nil
}

func ExampleResumer() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	run(dir, "{params: {n: [1, 2]}, sinks: [{type: total}]}", farm.Sink("total", openTotal))
	run(dir, "{params: {n: [1, 2, 3]}, sinks: [{type: total}]}", farm.Sink("total", openTotal))
	// Output:
	// the total is 5
	// the total is 14
}
