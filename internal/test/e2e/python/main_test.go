// Package python_test runs Python functions and resident programs as a user does.
package python_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// newCampaign makes a campaign of a function in testdata, given as FILE.py:FUNCTION.
func newCampaign(t *testing.T, function, config string) *e2e.Campaign {
	c := e2e.New(t, "", "python: "+function+"\ninterpreter: "+testbed.Python(t)+"\n"+config)
	if err := os.CopyFS(c.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	return c
}

// script runs Python code beside the campaign, with the module and the program of this checkout.
func script(t *testing.T, c *e2e.Campaign, code string) *e2e.Process {
	module, _ := filepath.Abs("../../../../python")
	return c.Exec("env", "PYTHONPATH="+module, "PYTHONDONTWRITEBYTECODE=1", "FARM_STORE="+c.Store,
		"PATH="+filepath.Dir(c.Farmrun)+":"+os.Getenv("PATH"), testbed.Python(t), "-c", code)
}

// expectRows matches each cell of a query's rows with a regular expression.
func expectRows(t *testing.T, c *e2e.Campaign, query string, want ...[]string) {
	t.Helper()
	rows := c.Query(query)
	if len(rows) != len(want) {
		t.Fatalf("%s gives %d rows, want %d: %q", query, len(rows), len(want), rows)
	}
	for i, row := range rows {
		for j, pattern := range want[i] {
			if !regexp.MustCompile(pattern).MatchString(row[j]) {
				t.Errorf("row %d of %s: %q does not match %q", i, query, row[j], pattern)
			}
		}
	}
}
