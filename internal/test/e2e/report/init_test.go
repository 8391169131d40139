package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

const folder = "my walk"

func expectRunsUnedited(t *testing.T, c *e2e.Campaign) {
	t.Helper()
	config := folder + "/config.yaml"
	if s := c.Exec(c.Farmrun, "-np", "3", "--launcher", "local", "--json", config).Expect(0).Summary(); s.Done != 200 {
		t.Errorf("the summary is %+v", s)
	}
	page := c.Exec(c.Farmrun, "report", config, "-o", "-").Expect(0).Stdout()
	if !strings.Contains(page, "<h4>distance</h4>") || !strings.Contains(page, "20 replicates") {
		t.Errorf("the report is %s", page)
	}
	comment, _, _ := strings.Cut(c.Read(config), "\n")
	schema := c.Read(folder + "/" + strings.TrimPrefix(comment, "# yaml-language-server: $schema="))
	if !strings.Contains(schema, `"repeat"`) || schema != c.Exec(c.Farmrun, "schema").Expect(0).Stdout() {
		t.Errorf("%s leads to %s", comment, schema)
	}
}

func TestNewCommandCampaignRunsUnedited(t *testing.T) {
	c := e2e.New(t, "", "")
	c.Exec(c.Farmrun, "init", folder, "--command").Expect(0, `farmrun 'my walk/config.yaml'`)
	expectRunsUnedited(t, c)
}

func TestNewPythonCampaignRunsUneditedWithOnlyTheStandardLibrary(t *testing.T) {
	c := e2e.New(t, "", "")
	c.Exec(testbed.Python(t), "-m", "venv", "--without-pip", "bare").Expect(0)
	c.Exec(c.Path("bare/bin/python3"), "-c", "import numpy").Expect(1, "No module named 'numpy'")
	c.Env = append(c.Env, "PATH="+c.Path("bare/bin"))
	c.Exec(c.Farmrun, "init", folder, "--python", "--command").Expect(2, "keep one of")
	c.Exec(c.Farmrun, "init", folder, "--python").Expect(0, `farmrun 'my walk/config.yaml'`)
	expectRunsUnedited(t, c)
}

func TestNewGoCampaignRunsUneditedWithoutANetwork(t *testing.T) {
	c := e2e.New(t, "", "")
	c.Env = append(c.Env, "GOPROXY=off", "GOFLAGS=-mod=readonly")
	c.Exec(c.Farmrun, "init", folder).Expect(0)
	expectRunsUnedited(t, c)
}

func TestInstalledFarmrunUsesTheSourceBesideItsRealPlace(t *testing.T) {
	c := e2e.New(t, "", "")
	binary, err := os.ReadFile(c.Farmrun)
	must(t, err)
	must(t, os.MkdirAll(c.Path("prefix/bin"), 0o777))
	must(t, os.MkdirAll(c.Path("prefix/share/farmrun"), 0o777))
	must(t, os.WriteFile(c.Path("prefix/bin/farmrun"), binary, 0o777))
	must(t, os.Symlink(testbed.Root(t), c.Path("prefix/share/farmrun/src")))
	must(t, os.Symlink("prefix/bin/farmrun", c.Path("link")))
	c.Exec(c.Path("link"), "init", folder).Expect(0)
	if mod := c.Read(folder + "/go.mod"); !strings.Contains(mod, "/prefix/share/farmrun/src") {
		t.Errorf("go.mod is\n%s", mod)
	}
}

func TestInitOverwritesNothingAndLeavesNothingBehind(t *testing.T) {
	c := e2e.New(t, "", "")
	for _, name := range []string{"config.yaml", "go.sum", "mine.go"} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o666))
		c.Exec(c.Farmrun, "init", dir).Expect(2, name+" exists already")
		entries, _ := os.ReadDir(dir)
		if text, _ := os.ReadFile(filepath.Join(dir, name)); len(entries) != 1 || string(text) != "mine" {
			t.Errorf("the folder holds %v, and %s holds %q", entries, name, text)
		}
	}
}
