package test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/farmrun/farmrun/"

var root = os.DirFS("../..")

// levels reads each room's level from the table in the manual, so that the two cannot differ.
func levels(t *testing.T) map[string]int {
	page, err := fs.ReadFile(root, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	levels := map[string]int{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\d) \\| `([^`]+)` \\|").FindAllStringSubmatch(string(page), -1) {
		levels[row[2]], _ = strconv.Atoi(row[1])
	}
	return levels
}

func roomOf(dir string, levels map[string]int) (room string, ok bool) {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, ok := levels[dir]; ok {
			return dir, true
		}
	}
	return "", false
}

func TestImportsPointDown(t *testing.T) {
	levels, checked := levels(t), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "internal/test" || name == "bench" || name == "examples" || entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		room, ok := roomOf(path.Dir(name), levels)
		if !ok {
			t.Errorf("%s is in no room of docs/architecture.md", name)
			return nil
		}
		for _, imported := range imports(t, name) {
			checked++
			other, ok := roomOf(imported, levels)
			if !ok || other != room && levels[other] >= levels[room] {
				t.Errorf("%s, on level %d, imports %s, which is not in a room below it", name, levels[room], imported)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

// imports returns the folders of the project's packages that a file imports.
func imports(t *testing.T, name string) (dirs []string) {
	source, err := fs.ReadFile(root, name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range file.Imports {
		if dir, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
