// Package e2e drives the built farmrun as a user does, for the end-to-end tests in the
// packages beneath it. Their TestMain is [testbed.Main].
//
//	c := e2e.New(t, "./examples/pi", "params: {darts: 10}\nrepeat: 100")
//	c.Store, c.Launcher = testbed.Database(t), e2e.Under(mpi)
//	c.Run("-np", "4").Expect(0)
//	c.ExpectEachTaskOnce(100)
//
// Whatever goes wrong fails the test, so call everything from the test's own goroutine.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

// Every campaign has this config file in its folder, and so these tables.
const (
	Config   = "sweep.yaml"
	Results  = "sweep"
	Failures = "sweep_failures"
)

// A Campaign is a folder with a config. Its settings may be changed between runs.
type Campaign struct {
	Store    string        // passed as --store; empty for the default, SQLite
	Launcher Launcher      // local unless set
	Env      []string      // added to the environment of every command
	Timeout  time.Duration // for each command

	Dir     string
	Farmrun string         // the built command
	Program string         // the built program, if there is one
	Marker  testbed.Marker // carried by every process, and killed when the test ends

	t testing.TB
}

// New makes a campaign from a config's text. Unless pkg is empty, it is built, as by
// [testbed.Build], and becomes the config's program.
func New(t testing.TB, pkg, config string) *Campaign {
	t.Helper()
	c := &Campaign{t: t, Dir: t.TempDir(), Farmrun: testbed.Build(t, "./cmd/farmrun"), Timeout: 3 * time.Minute}
	if pkg != "" {
		c.Program = testbed.Build(t, pkg)
	}
	c.Marker = testbed.NewMarker(t)
	c.Configure(config)
	return c
}

// Configure replaces the config, and adds the program as its last line.
func (c *Campaign) Configure(config string) {
	c.t.Helper()
	if c.Program != "" {
		config += fmt.Sprintf("\nprogram: %q", c.Program)
	}
	c.Write(Config, config+"\n")
}

// Path returns the path of a file in the campaign's folder.
func (c *Campaign) Path(name string) string { return filepath.Join(c.Dir, name) }

// Write writes a file in the campaign's folder.
func (c *Campaign) Write(name, content string) {
	c.t.Helper()
	must(c.t, os.MkdirAll(filepath.Dir(c.Path(name)), 0o755))
	must(c.t, os.WriteFile(c.Path(name), []byte(content), 0o644))
}

// Read returns a file of the campaign's folder, or nothing if it does not exist yet.
func (c *Campaign) Read(name string) string {
	c.t.Helper()
	content, err := os.ReadFile(c.Path(name))
	if !os.IsNotExist(err) {
		must(c.t, err)
	}
	return string(content)
}

// ExpectNoProcess waits until all that the campaign's commands started has ended.
func (c *Campaign) ExpectNoProcess() {
	c.t.Helper()
	c.Marker.AwaitNone(c.t)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
