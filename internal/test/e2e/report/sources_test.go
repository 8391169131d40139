package report

import (
	"os"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
)

// countingProgram takes three starts for a task, which it counts in its checkpoint.
const countingProgram = `package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/farmrun/farmrun/farm"
	"campaign/model"
)

func count(ctx context.Context, p struct{ N int }) (int, error) {
	dir, err := farm.Checkpoint(ctx)
	if err != nil {
		return 0, err
	}
	starts, _ := os.ReadFile(dir + "/starts")
	if len(starts) < 2 {
		return 0, errors.Join(os.WriteFile(dir+"/starts", append(starts, '.'), 0o666), farm.ErrUnfinished)
	} else if p.N == 3 {
		return 0, fmt.Errorf("no luck after %d starts", len(starts)+1)
	}
	return model.K * p.N, nil
}

func main() { farm.Main(farm.Func("count", count)) }
`

func TestGoProgramGoesOnIsTriedAndGoesByItsSources(t *testing.T) {
	t.Parallel()
	c := e2e.New(t, "", "program: walk\nretries: 0\nparams: {N: [1, 3]}")
	c.Exec(c.Farmrun, "init", "walk").Expect(0)
	c.Write("walk/main.go", countingProgram)
	c.Write("walk/model/model.go", "package model\n\nconst K = 10\n")
	c.Run("-np", "2").Expect(1, "no luck after 3 starts")
	c.Do("try", "--where", "N = 3").Expect(1, "no luck after 3 starts")

	must(t, os.RemoveAll(c.Path("walk/.farm"))) // with the built program
	c.Write("walk/model/model_test.go", "package model\n")
	c.Write("walk/unused/unused.go", "package unused\n")
	if s := c.Run("-np", "2").Expect(1).Summary(); s.Ran != 0 || s.Done != 1 {
		t.Errorf("after a rebuild the summary is %+v", s)
	}

	if status := c.Do("status").Expect(0).Stdout(); strings.Contains(status, "stale") {
		t.Errorf("the status is\n%s", status)
	}

	c.Write("walk/model/model.go", "package model\n\nconst K = 20\n")
	c.Run("-np", "2").Expect(2, `\swalk/model/model.go changed\n.*1 stored result and 1 checkpoint`)
	c.Run("-np", "2", "--rerun-stale").Expect(1)
	if got := c.Do("export").Expect(0).Stdout(); !strings.HasSuffix(got, "\n1,20\n") {
		t.Errorf("the export is\n%s", got)
	}
}
