// Package manual runs the examples of the README and the docs.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A block is a fenced block of a page.
type block struct {
	lead           string // the last line of the text before it
	language, text string
	line           int // where its text begins
}

var fenced = regexp.MustCompile("(?ms)([^\n]*)\n\n```(\\w+)\n(.*?)^```$")

func read(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(testbed.Root(t), page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func blocks(t *testing.T, page string) (all []block) {
	text := read(t, page)
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		group := func(i int) string { return text[at[2*i]:at[2*i+1]] }
		all = append(all, block{lead: group(1), language: group(2), text: group(3), line: 1 + strings.Count(text[:at[6]], "\n")})
	}
	return all
}

func pages(t *testing.T) []string {
	paths, _ := filepath.Glob(filepath.Join(testbed.Root(t), "docs", "*.md"))
	all := []string{"README.md"}
	for _, path := range paths {
		all = append(all, "docs/"+filepath.Base(path))
	}
	return all
}

var namedFile = regexp.MustCompile("`([\\w.]+)`:$")

// split returns the blocks of a page before a heading, and those after it.
func split(t *testing.T, page, heading string) (before, after []block) {
	above, _, found := strings.Cut(read(t, page), "\n"+heading+"\n")
	if !found {
		t.Fatalf("%s has no heading %q", page, heading)
	}
	all, n := blocks(t, page), len(fenced.FindAllString(above, -1))
	return all[:n], all[n:]
}

// What needs the Python module installed runs in the test of the wheel.
func TestWalkthroughsRunAsTyped(t *testing.T) {
	testbed.LockMPI(t)
	_, afterPython := split(t, "docs/quickstart.md", "## A campaign of commands")
	for page, steps := range map[string][]block{"docs/quickstart.md": afterPython, "docs/tasks.md": blocks(t, "docs/tasks.md")} {
		t.Run(page, func(t *testing.T) {
			c := e2e.New(t, "", "")
			c.Env = append(c.Env, "PATH="+filepath.Dir(c.Farmrun)+":"+os.Getenv("PATH"))
			follow(t, c, steps)
		})
	}
}

// follow saves a block that follows "`name`:" under that name, and a whole program as main.go.
// Each command of a console block must succeed, and print the lines that follow it.
func follow(t *testing.T, c *e2e.Campaign, steps []block) {
	commands := 0
	for _, b := range steps {
		if name := namedFile.FindStringSubmatch(b.lead); name != nil {
			c.Write(name[1], b.text)
		} else if strings.HasPrefix(b.text, "package main") {
			c.Exec(c.Farmrun, "init", "module").Expect(0)
			for _, name := range []string{"go.mod", "go.sum"} {
				c.Write(name, c.Read("module/"+name))
			}
			c.Write("main.go", b.text)
		} else if b.language == "console" {
			commands += runCommands(t, c, b.text)
		}
	}
	if commands == 0 {
		t.Error("the page has no command")
	}
}

func runCommands(t *testing.T, c *e2e.Campaign, console string) (commands int) {
	for _, step := range strings.Split("\n"+console, "\n$ ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		if got := c.Exec("sh", "-c", line).Expect(0).Stdout(); !strings.Contains(got, strings.TrimSpace(want)) {
			t.Errorf("%s printed:\n%s\nwant:\n%s", line, got, want)
		}
		commands++
	}
	return commands
}

func TestEveryConfigInTheManualLoads(t *testing.T) {
	configs := 0
	for _, page := range pages(t) {
		for _, b := range blocks(t, page) {
			if b.language != "yaml" {
				continue
			}
			path := filepath.Join(t.TempDir(), "example.yaml")
			write(t, path, b.text)
			if _, err := config.Load(path, config.Overrides{}); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			configs++
		}
	}
	if configs < 5 {
		t.Errorf("only %d configs were found", configs)
	}
}

var link = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)

func TestLinksLeadSomewhereAndTheReadmeListsEveryPage(t *testing.T) {
	for _, page := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), "$1"), -1) {
			if _, err := os.Stat(filepath.Join(testbed.Root(t), filepath.Dir(page), m[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if page != "README.md" && !strings.Contains(read(t, "README.md"), "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}
