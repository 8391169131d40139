package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadOneOff(line string, arguments ...string) (*Config, error) {
	path, err := WriteOneOff(line, arguments)
	if err != nil {
		return nil, err
	}
	return Load(path, Overrides{})
}

func mustLoadOneOff(t *testing.T, line string, arguments ...string) *Config {
	t.Helper()
	c, err := loadOneOff(line, arguments...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var oneOffValues = map[string]string{
	"1.10": "value [1.10]", "a: b # c": "value [a: b # c]", "../a..b": "value [../a..b]", `"a,b?"`: "value [a,b?]",
	"1,&a,#b": "list [1 &a #b]", "[1, 2]": "list [1 2]", "-1..5": "range [-1 5]", "0..1..0.25": "range [0 1 0.25]",
	"{logspace: [1, 10, 3]}": "logspace [1 10 3]",
}

func TestOneOffReadsEachFormOfValues(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range oneOffValues {
		expect(t, params(mustLoadOneOff(t, "echo", "x="+text)), []string{"x " + want})
	}
	for text, want := range map[string]string{"*.fa": "*.fa", "a?,b*": "{a?,b*}", "*.{a,b}": "*.{a,b}"} {
		p := mustLoadOneOff(t, "echo", "f="+text).Params[0]
		expect(t, []any{p.Kind, p.Path}, []any{Glob, want})
	}
	for arguments, want := range map[string]string{
		"x": "not NAME=VALUES", "x=1,,2": "empty item", "x=1..2 x=3": "given twice", "_x=1": "starts with _", "x=\xff": "not UTF-8",
	} {
		if _, err := loadOneOff("echo", strings.Fields(arguments)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", arguments, err, want)
		}
	}
}

func TestOneOffIsKnownByItsLineItsNamesAndItsFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	first := mustLoadOneOff(t, "echo {a}", "a=1", "b=2")
	expect(t, first.Dir, dir)
	expect(t, filepath.Base(first.Path), "echo_b4705c57.yaml") // a later release must find it
	info, err := os.Stat(first.Path)
	expect(t, err, nil)
	expect(t, info.Mode().String(), "-rw-------")

	again := mustLoadOneOff(t, "echo {a}", "b=3", "a=4,5")
	expect(t, []string{again.Name, again.Store}, []string{first.Name, first.Store})
	others := []*Config{mustLoadOneOff(t, "echo {b}", "a=1", "b=2"), mustLoadOneOff(t, "echo {a}", "a=1")}
	t.Chdir(t.TempDir())
	for _, other := range append(others, mustLoadOneOff(t, "echo {a}", "a=1", "b=2")) {
		if other.Name == first.Name || other.Store == first.Store {
			t.Errorf("%s shares the name or the store of %s", other.Path, first.Path)
		}
	}

	moved := filepath.Join(t.TempDir(), "moved")
	expect(t, os.Rename(dir, moved), nil)
	t.Chdir(moved)
	expect(t, mustLoadOneOff(t, "echo {a}", "a=1", "b=2").Name, first.Name)

	own, err := loadAt(t, filepath.Join(moved, stateFolder, "own.yaml"), "seed: 1", Overrides{})
	expect(t, []any{own.Dir, err}, []any{filepath.Join(moved, stateFolder), nil})
}

// The written config must mean what the arguments did, whatever YAML makes of their characters.
func FuzzOneOff(f *testing.F) {
	for text := range oneOffValues {
		f.Add("echo {x}: '#\n"+text, text)
	}
	f.Chdir(f.TempDir())
	f.Fuzz(func(t *testing.T, line, text string) {
		c, err := loadOneOff(line, "x="+text)
		defer os.RemoveAll(stateFolder)
		if err != nil {
			return
		}
		expect(t, c.Command.Line, line)
		typed, err := parseOneOffValues("", text)
		expect(t, err, nil)
		want := Param{Name: "x"}
		expect(t, c.readParam(&want, typed), nil)
		got := c.Params[0]
		expect(t, fmt.Sprintf("%s %x %s", got.Kind, got.Values, got.Expression), fmt.Sprintf("%s %x %s", want.Kind, want.Values, want.Expression))
		expect(t, got.Path, want.Path)
	})
}
