package command

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

func TestAnyTextArrivesInATemplateAndStaysInItsFolder(t *testing.T) {
	pieces := []string{"..", ".", "/", "../", "{x}", "${x}", "$(touch bad)", "'", `"`, `\`, "\n", "\x00", "%2F", "é", "\xff", " ", "-", "~", "a"}
	random, top := rand.New(rand.NewPCG(3, 4)), t.TempDir()
	dir := filepath.Join(top, "config")
	c, err := New(Spec{Line: "true", Dir: dir, Params: []string{"x"}, Output: outputNone, Workdir: inOut, Out: "runs/{x}/{x}{x}",
		Templates: []Template{{Name: "deck", Text: []byte("<{x}>"), Mode: 0o600}}})
	if err != nil {
		t.Fatal(err)
	}
	layout := &folder.Layout{Dir: dir, Campaign: "c", OutRoot: filepath.Join(dir, "runs")}
	for range 300 {
		var x string
		for range random.IntN(4) {
			x += pieces[random.IntN(len(pieces))]
		}
		attempt := newTask(t.Context(), nil)
		attempt.Folders = layout
		result, err := c.Run(attempt, value.AppendText(value.AppendList(nil, 1), x), nil)
		if err != nil {
			t.Fatalf("%q: %v", x, err)
		}
		place := folder.PlaceIn(result)
		if err := layout.Publish(attempt.Rank, attempt.ID, place); err != nil {
			t.Fatalf("%q: %v", x, err)
		}
		deck, _ := os.ReadFile(filepath.Join(dir, place, "deck"))
		if names := strings.Split(filepath.Clean(place), "/"); len(names) != 3 || names[0] != "runs" || string(deck) != "<"+x+">" {
			t.Fatalf("%q gives the folder %q, and the file %q", x, place, deck)
		}
	}
	for _, parent := range []string{top, dir} {
		if entries, _ := os.ReadDir(parent); len(entries) != 1 {
			t.Errorf("%s holds %v", parent, entries)
		}
	}
}

func TestScriptsAreTheUsersOwnCode(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"sim", "model.py", "my tool", "sub/run.sh", "pkg/cli.py", "in.melt", "data.csv", "venv/bin/tool", "venv/pyvenv.cfg", "noext"} {
		text := "#!/bin/sh"
		if name == "in.melt" || name == "data.csv" || name == "noext" {
			text = "data"
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil || os.WriteFile(path, []byte(text), 0o777) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for line, want := range map[string]string{
		"./sim -in in.melt ./data.csv ./noext {x}":   "sim",
		"python3 -u model.py {x} | gzip > data.csv":  "model.py",
		"timeout 5 './my tool' && {_config}/sim {x}": "my tool,sim",
		"cd sub && sh run.sh":                        "sub/run.sh",
		"python3 -m pkg.cli":                         "pkg/cli.py",
		"bash noext":                                 "noext",
		"cc x.c -o ./sim; echo {x} > model.py":       "",
		"venv/bin/tool; /bin/cat ./{x}":              "",
	} {
		c, err := New(Spec{Line: line, Dir: dir, Params: []string{"x"}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, script := range c.Scripts("") {
			got = append(got, strings.TrimPrefix(script.Path, dir+"/"))
		}
		slices.Sort(got)
		if strings.Join(got, ",") != want {
			t.Errorf("%s: got %q, want %s", line, got, want)
		}
	}
}
