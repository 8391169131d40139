package manual

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// snippetImports are the packages that a snippet may use without importing them.
var snippetImports = []string{
	"context", "errors", "fmt", "log", "os", "testing", "time",
	"github.com/farmrun/farmrun/farm", "github.com/farmrun/farmrun/sink", "github.com/farmrun/farmrun/sink/sinktest",
}

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+`)
	lineComment   = regexp.MustCompile(`//.*`)
)

// The snippets of docs/PAGE.md form one package with testdata/PAGE, which declares what they
// leave out. A snippet with a package clause stands alone. No package is main, so one call of
// go build compiles them all and links nothing.
func TestEveryGoSnippetCompiles(t *testing.T) {
	root, temp := testbed.Root(t), t.TempDir()
	files, packages := map[string]string{}, map[string]bool{}
	for _, page := range pages(t) {
		snippets := slices.DeleteFunc(blocks(t, page), func(b block) bool { return b.language != "go" })
		if fences := strings.Count(read(t, page), "```go\n"); fences != len(snippets) {
			t.Errorf("%s has %d Go snippets, of which %d were found; put an empty line before each, and do not indent it", page, fences, len(snippets))
		}
		for _, b := range snippets {
			dir := "./internal/test/e2e/manual/testdata/" + strings.TrimSuffix(path.Base(page), ".md")
			if packageClause.MatchString(b.text) {
				dir += fmt.Sprint("/line", b.line)
			}
			name := fmt.Sprintf("snippet%d.go", len(files))
			write(t, filepath.Join(temp, name), snippetSource(filepath.Join(root, page), b))
			files[filepath.Join(root, dir, name)] = filepath.Join(temp, name)
			packages[dir] = true
		}
	}
	if len(files) == 0 {
		t.Fatal("no snippet was found")
	}
	overlay, err := json.Marshal(map[string]any{"Replace": files})
	if err != nil {
		t.Fatal(err)
	}
	overlayFile := filepath.Join(temp, "overlay.json")
	write(t, overlayFile, string(overlay))
	build := exec.Command("go", append([]string{"build", "-overlay", overlayFile}, slices.Sorted(maps.Keys(packages))...)...)
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// snippetSource makes a Go file of a snippet, whose errors name the page and its line.
// A function's body may be left out as { ... }.
func snippetSource(page string, b block) string {
	const clause = "package snippets"
	body := fmt.Sprintf("//line %s:%d\n%s", page, b.line, strings.ReplaceAll(b.text, "{ ... }", "{ panic(0) }"))
	if packageClause.MatchString(b.text) {
		return packageClause.ReplaceAllString(body, clause)
	}
	header, code := clause+"\n", lineComment.ReplaceAllString(b.text, "")
	for _, imported := range snippetImports {
		if regexp.MustCompile(`\b` + path.Base(imported) + `\.[A-Z]`).MatchString(code) {
			header += fmt.Sprintf("import %q\n", imported)
		}
	}
	return header + body
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
