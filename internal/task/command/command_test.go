package command

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open makes a command, by default with the one parameter x.
func open(t testing.TB, s Spec) *Command {
	t.Helper()
	if s.Params == nil {
		s.Params = []string{"x"}
	}
	if s.Dir == "" {
		s.Dir = t.TempDir()
	}
	sharedPath := func(name string) (string, error) { return s.Shared[name], nil }
	c, err := s.Open(&task.SlotInfo{Env: s.Env, SharedPath: sharedPath})
	if err != nil {
		t.Fatalf("%s: %v", s.Line, err)
	}
	t.Cleanup(func() { must(t, c.Close()) })
	return c.(*Command)
}

func layoutOf(c *Command) *folder.Layout { return &folder.Layout{Dir: c.spec.Dir, Campaign: "c"} }

// newTask returns the context of an attempt, which calls started once its command runs.
func newTask(ctx context.Context, started func(group int, leftovers []string)) *task.Context {
	slot := &task.SlotInfo{Seed: 77, Rank: 5, Slot: 1, Folders: new(folder.Layout), Track: func(group int, leftovers []string) {
		if group != 0 && started != nil {
			started(group, leftovers)
		}
	}}
	return &task.Context{Context: ctx, SlotInfo: slot, ID: value.ID{0xab}, Replicate: 3, Attempt: 2}
}

// run returns the first column, or the JSON of an open result.
func run(c *Command, x string) (string, *event.Failure) {
	return runTask(c, newTask(context.Background(), nil), x)
}

func runTask(c *Command, t *task.Context, x string) (_ string, failure *event.Failure) {
	t.Folders = layoutOf(c)
	result, err := c.Run(t, value.AppendText(value.AppendList(nil, 1), x), nil)
	if err != nil {
		known, _ := errors.AsType[*task.Error](err)
		failure = &known.Failure
	}
	for _, item := range value.Value(result).Items() {
		return item.String(), failure
	}
	return value.Value(result).String(), failure
}

func TestFailuresSayWhy(t *testing.T) {
	for _, c := range []struct {
		spec          Spec
		kind          event.FailureKind
		error, stderr string
	}{
		{Spec{Line: "echo out; seq 100000 >&2; exit 3"}, event.FailExit, "exit status 3", "99999\n100000\n"},
		{Spec{Line: "echo complaint; exit 1"}, event.FailExit, "exit status 1", "complaint\n"},
		{Spec{Line: "echo a; echo b >&2; kill -KILL $$", Output: "none"}, event.FailSignal, "SIGKILL", "a\n[the end of stderr]\nb\n"},
		{Spec{Line: "echo cause; echo banner >&2; exit 1"}, event.FailExit, "status 1", "[the end of stdout]\ncause\n[the end of stderr]\nbanner\n"},
		{Spec{Line: "seq 9999; echo cause >&2; exit 1"}, event.FailExit, "status 1", "9999\n[the end of stderr]\ncause\n"},
		{Spec{Line: `printf '\260C' >&2; exit 1`}, event.FailExit, "status 1", "\xb0C"},
		{Spec{Line: `printf 'a\000b'`}, event.FailError, "> {_out}/FILE", ""},
		{Spec{Line: "no-such-program {x}"}, event.FailExit, "not found", "not found\n"},
		{Spec{Args: []string{"no-such-program"}}, event.FailError, "not on the PATH", ""},
		{Spec{Line: "yes", MaxOutput: 1000}, event.FailError, "limit of 1000 B", ""},
		{Spec{Line: "echo 1234", MaxOutput: 4}, event.FailError, "limit of 4 B", ""},
		{Spec{Line: `echo "{'a': 1}"`, Output: "json"}, event.FailError, "double quotes", "{'a': 1}\n"},
	} {
		_, f := run(open(t, c.spec), "")
		if f == nil || f.Kind != c.kind || !strings.Contains(f.Error, c.error) || !strings.HasSuffix(f.Stderr, c.stderr) || len(f.Stderr) > tailBytes+30 {
			t.Errorf("%v: %.300v", c.spec, f)
		}
	}
}

func TestFloodCostsNoMemory(t *testing.T) {
	c := open(t, Spec{Line: "head -c 100000000 /dev/zero; head -c 100000000 /dev/zero >&2", Output: "none"})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, failure := run(c, "")
	runtime.ReadMemStats(&after)
	if got != "[]" || after.TotalAlloc-before.TotalAlloc > 2<<20 {
		t.Fatal(got, failure, after.TotalAlloc-before.TotalAlloc)
	}
}

func TestLinesFromAFileRunAsTheyStand(t *testing.T) {
	c := open(t, Spec{FromParam: true, Params: []string{"command"}})
	must(t, os.WriteFile(filepath.Join(c.spec.Dir, "bare"), []byte("echo no shebang $1\n"), 0o700))
	for line, want := range map[string]string{
		"echo {command} {_id}": "{command} {_id}", "echo a | tr a b": "b", "./bare 1": "no shebang 1",
		"echo \xe9": "\xe9", "printenv PWD": c.spec.Dir, "echo '${_farm_0}'": "${_farm_0}",
	} {
		if got, failure := run(c, line); got != want {
			t.Errorf("%s gave %q, %v", line, got, failure)
		}
	}
	if _, failure := run(c, `echo "a`); failure == nil || failure.Stderr == "" {
		t.Errorf("a broken line: %v", failure)
	}
}

var finalObjects = map[string]string{
	`{"b": 1, "a": NaN, "b": -Infinity}`:                           `{"a":"NaN","b":"-Infinity"}`,
	"log { \" }\n{\"old\": 1}\n{\n  \"a\": {\"b\": [{}]}\n}\r\n\n": `{"a":{"b":[{}]}}`,
	`50%` + "\r" + `result: {"a": "}{\"\\"}`:                       `{"a":"}{\"\\"}`,
	`{"a": 1}` + "\ndone":                                          "",
	`{"a": {"b": 1}`:                                               "",
	`[{"a": 1}`:                                                    "",
	`[1]`:                                                          "",
	"":                                                             "",
	strings.Repeat(`{"a":`, 1000) + "1" + strings.Repeat("}", 1000): "",
}

func TestObjectThatEndsStdoutIsTheResult(t *testing.T) {
	c := open(t, Spec{Line: "printf %s {x}", Output: "json"})
	for stdout, want := range finalObjects {
		if got, failure := run(c, stdout); got != want || (failure != nil) != (want == "") {
			t.Errorf("%.60q gave %s, %.200v", stdout, got, failure)
		}
	}
}

func FuzzFinalObject(f *testing.F) {
	for stdout := range finalObjects {
		f.Add([]byte("log\n"), []byte(stdout))
	}
	f.Fuzz(func(t *testing.T, log, text []byte) {
		if row, err := (&Command{spec: Spec{Output: outputJSON}}).appendResult(nil, text, nil, ""); err == nil {
			_, _, err = value.Next(row)
			must(t, err)
		}
		if want, rest, err := value.ParseResult(nil, text); err == nil && len(rest) == 0 && value.Value(want).Kind() == value.KindMap {
			if got, err := finalObject([]byte(string(log) + "\n" + string(text))); err != nil || !value.Equal(got, want) {
				t.Fatal(got, err)
			}
		}
	})
}

func BenchmarkTrivialCommandsOnTwoSlots(b *testing.B) {
	for name, line := range map[string]string{"direct": "true {x}", "sh": "true {x} > /dev/null", "bash": "echo {x} > /dev/null"} {
		b.Run(name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for c := open(b, Spec{Line: line}); pb.Next(); {
					if _, failure := run(c, "1"); failure != nil {
						b.Error(failure)
					}
				}
			})
		})
	}
}
