package farm_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/farm"
)

type numbered struct {
	I int8 `json:"i"`
}

func echo(_ context.Context, p numbered) (int8, error) { return p.I, nil }

func run(ctx context.Context, t *testing.T, config string, opts ...farm.Option) (farm.Summary, error) {
	path, remove := writeConfig(config)
	t.Cleanup(remove)
	return farm.Run(ctx, path, opts...)
}

func expectExit(t *testing.T, err error, code int, text string) {
	t.Helper()
	var exit interface{ ExitCode() int }
	if !errors.As(err, &exit) || exit.ExitCode() != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want exit code %d and %q", err, code, text)
	}
}

func TestRunRefusesWhatCannotWork(t *testing.T) {
	type options = []farm.Option
	one, two := farm.Func("one", echo), farm.Func("two", echo)
	channel := farm.Func("channel", func(context.Context, numbered) (chan int, error) { return nil, nil })
	for _, c := range []struct {
		config string
		opts   options
		want   string
	}{
		{"params: {i: 1}", nil, "nothing to run"},
		{"params: {i: 1}", options{one, nil}, "option 2"},
		{"params: {i: 1}", options{one, one}, `two functions are named "one"`},
		{"params: {i: 1}", options{one, two}, "choose one with `task`"},
		{"task: tow", options{one, two}, `did you mean "two"`},
		{"params: {i: 1}", options{farm.Func("", echo)}, "has no name"},
		{"params: {i: 1}", options{farm.Func[numbered, int]("absent", nil)}, `"absent"`},
		{"params: {i: 1}", options{channel}, `function "channel"`},
		{"params: {i: 1}", options{one, farm.Sink("mine", nil)}, "needs a kind of its own, and an opener"},
		{"params:\n  i: 1\n  j: 2", options{one}, `example.yaml:3: parameter "j"`},
		{"name: forgot", options{one}, `no parameter for the field "i" of one`},
		{"params: {i: [1, 300]}", options{one}, "300"},
		{"params: {i: 1}\nassume: {i: 0.5}", options{one}, "example.yaml:2:"},
	} {
		t.Run(c.want, func(t *testing.T) {
			summary, err := run(t.Context(), t, c.config, c.opts...)
			expectExit(t, err, 2, c.want)
			if summary.Ran != 0 {
				t.Errorf("%d tasks ran", summary.Ran)
			}
		})
	}
}

func TestOptionalFieldsNeedNoParameter(t *testing.T) {
	type Inner struct{ Deep int }
	type params struct {
		*Inner
		Pointer *int
		Empty   int `json:"empty,omitempty"`
		Zero    int `json:",omitzero"`
	}
	summary, err := run(t.Context(), t, "name: optional", farm.Func("f", func(_ context.Context, p params) (bool, error) { return p == params{}, nil }))
	if err != nil || summary.Done != 1 {
		t.Errorf("%+v, %v", summary, err)
	}
}

func TestStrayByteInAGoErrorIsSpeltOut(t *testing.T) {
	_, err := run(t.Context(), t, "params: {i: 1}", farm.Func("f", func(context.Context, numbered) (int, error) {
		return 0, farm.Permanent(errors.New("25 \xb0C" + strings.Repeat("!", 5000)))
	}))
	expectExit(t, err, 1, `25 \xb0C`)
}

func TestRunNamesAFailureAndRestoresTheWorkingDirectory(t *testing.T) {
	before, _ := os.Getwd()
	summary, err := run(t.Context(), t, "params: {i: [1, 2]}", farm.Func("f", func(_ context.Context, p numbered) (int, error) {
		if _, err := os.Stat("example.yaml"); err != nil || p.I == 1 {
			return 0, err
		}
		panic("out of cheese")
	}))
	expectExit(t, err, 1, "out of cheese")
	if summary.Done != 1 || summary.Failed != 1 {
		t.Errorf("summary %+v", summary)
	}
	if after, _ := os.Getwd(); after != before {
		t.Errorf("the working directory is now %s", after)
	}
}

func TestEndOfTheContextStopsRunAndTheNextGoesOn(t *testing.T) {
	path, remove := writeConfig("params: {i: [1, 2, 3]}")
	defer remove()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopped, err := farm.Run(ctx, path, farm.Func("f", func(ctx context.Context, p numbered) (int8, error) {
		if p.I == 3 {
			cancel()
			<-ctx.Done()
		}
		return p.I, ctx.Err()
	}))
	expectExit(t, err, 75, "stopped")
	if !errors.Is(err, context.Canceled) || stopped.Failed != 0 {
		t.Errorf("got %+v and %v, want no failure and the context's error", stopped, err)
	}
	summary, err := farm.Run(t.Context(), path, farm.Func("f", echo))
	if err != nil || summary.Done != 3 || summary.Ran != 3-stopped.Done {
		t.Errorf("after %+v came %+v and %v", stopped, summary, err)
	}
}

func TestFunctionCanBeCalledOutsideATask(t *testing.T) {
	ctx := t.Context()
	if first, second := farm.Rand(ctx).Uint64(), farm.Rand(ctx).Uint64(); first == second {
		t.Error("two generators gave the same number")
	}
	if info := farm.Info(ctx); info != (farm.TaskInfo{}) {
		t.Errorf("info %+v", info)
	}
	if farm.Permanent(nil) != nil || !errors.Is(farm.Permanent(os.ErrNotExist), os.ErrNotExist) {
		t.Error("Permanent changed what its error is")
	}
}
