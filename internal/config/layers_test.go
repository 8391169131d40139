package config

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// setenv sets variables for the test, and returns them for Overrides.Env.
func setenv(t *testing.T, variables ...string) []string {
	for _, variable := range variables {
		name, text, _ := strings.Cut(variable, "=")
		t.Setenv(name, text)
	}
	return variables
}

func TestFlagsOverrideVariablesOverrideTheFile(t *testing.T) {
	work := t.TempDir()
	t.Chdir(work)
	c := mustLoad(t, "seed: 1\nretries: 1\nslots: 3\ntimeout: 1s\nparams: {T: 1, t: 2}\n", Overrides{
		Env: setenv(t, "FARM_SEED=2", "FARM_RETRIES=2", "FARM_SLOTS=", "FARM_STORE=sqlite:x.db", "FARM_TASK_SEED=9", "FARM_TIMOUT=1s", "FARM_ANIMAL=cow"),
		Set: []string{"retries=3", "T=[1, 2]", "params.note=a: b # c", "timeout=none", "command=[ -f x ]"},
	})
	expect(t, []any{c.Seed, c.Retries, c.Slots, c.Timeout, c.Store, c.Command.Line}, []any{int64(2), 3, 3, time.Duration(0), "sqlite:" + work + "/x.db", "[ -f x ]"})
	expect(t, params(c), []string{"T list [1 2]", "t value [2]", "note value [a: b # c]"})
	expect(t, []string{c.Place("seed"), c.Place("retries"), c.Place("params.T"), c.Place("slots")}, []string{"FARM_SEED", "--set retries", "--set T", c.Path + ":3"})
	expect(t, c.Notices, []string{"FARM_TIMOUT is not a setting and has no effect; did you mean FARM_TIMEOUT?"})

	again := mustLoad(t, c.Record(), Overrides{})
	expect(t, []any{params(again), again.Record()}, []any{params(c), c.Record()})
}

func TestOnlyListedVariablesCount(t *testing.T) {
	t.Setenv("FARM_SEED", "2")
	expect(t, mustLoad(t, "seed: 1", Overrides{}).Seed, int64(1))
}

func TestLaterFlagsOverrideEarlierOnes(t *testing.T) {
	c := mustLoad(t, "retries: 7\nparams: {a: 1}", Overrides{
		Env:   setenv(t, "FARM_RETRIES=8"),
		Store: "host=b",
		Set:   []string{"retries=", "store=host=a", "params.gone=1", "params={T: 1, t: 2}", "T=3", "types.t=text"},
	})
	expect(t, []any{c.Retries, c.Store, c.Place("store"), params(c), len(c.Types)}, []any{2, "host=b", "--store", []string{"T value [3]", "t value [2]"}, 1})
}

func TestWrongOverridesNameTheirSource(t *testing.T) {
	for want, o := range map[string]Overrides{
		"FARM_SLOTS: slots must be at least 1":  {Env: setenv(t, "FARM_SLOTS=0")},
		"--set slots: slots must be at least 1": {Set: []string{"slots=0"}},
		"--set params.a: not valid YAML":        {Set: []string{"params.a=[1"}},
		"--store: store must be a URL":          {Store: "null"},
		`FARM_NEW: this program has no setting`: {Snapshot: &Snapshot{Overrides: []override{{Key: "new", Source: "FARM_NEW"}}}},
	} {
		if _, err := load(t, "slots: 2", o); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSnapshotOutlivesTheFileAndTheVariables(t *testing.T) {
	first := mustLoad(t, "# café\nslots: 3\nparams: {T: 1, t: 2}", Overrides{
		Env: setenv(t, "FARM_SEED=2", "FARM_RETRIES=5", "FARM_TIMOUT=1s"),
		Set: []string{"retries=3", "T=[1, 2]"},
	})
	sent, err := json.Marshal(Overrides{Snapshot: first.Snapshot()})
	var received Overrides
	expect(t, []error{err, json.Unmarshal(sent, &received), os.Remove(first.Path)}, []error{nil, nil, nil})
	received.Env = setenv(t, "FARM_SEED=9", "FARM_CPUS=9")
	second, err := Load(first.Path, received)
	if err != nil {
		t.Fatal(err)
	}
	describe := func(c *Config) []any {
		return []any{c.Record(), c.Notices, c.Dir, c.Place("seed"), c.Place("retries"), c.Place("params.T"), c.Place("slots")}
	}
	expect(t, describe(second), describe(first))

	expect(t, os.Remove(first.Dir), nil)
	if _, err := Load(first.Path, received); !strings.Contains(fmt.Sprint(err), "cannot read "+first.Dir) {
		t.Errorf("without the config's folder: %v", err)
	}
}

func TestLargestConfigHasASnapshot(t *testing.T) {
	expect(t, len(mustLoad(t, strings.Repeat("#", maxFileSize-1), Overrides{}).Snapshot().Text) >= maxFileSize-1, true)
}
