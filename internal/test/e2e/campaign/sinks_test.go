package campaign

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestFileSinksHoldEachResultOnceAfterFiveKills(t *testing.T) {
	const tasks = 3000
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 3000]}, sleep: 2, hold: 3000}\n"+
			"sinks: [{type: csv, path: r.csv}, {type: jsonl, path: r.jsonl}, {type: parquet, path: r.parquet}]")
		c.Store = store
		if store != "" {
			c.Launcher = e2e.Under(testbed.MPIs(t)[1])
		}
		moments := rand.New(rand.NewPCG(1, 2))
		for range 5 {
			enough := min(c.Stored()+1+moments.IntN(tasks/6), tasks-1)
			p := c.Start("-np", "4")
			p.Await("more results are stored", func() bool { return c.Stored() >= enough })
			p.KillAll()
			awaitSessionsGone(t, c)
			stored := storedNumbers(c)
			for file, held := range readSinks(t, c) { // whole, and never ahead of the store
				expect(t, file+" after a kill", held, stored[:min(len(held), len(stored))])
			}
		}
		c.Write("open", "")
		c.Run("-np", "4").Expect(0)
		c.ExpectEachTaskOnce(tasks)
		for file, held := range readSinks(t, c) {
			expect(t, file, held, storedNumbers(c))
		}
	})
}

func storedNumbers(c *e2e.Campaign) []string {
	numbers := []string{}
	for _, row := range c.Query("SELECT i FROM sweep ORDER BY _seq") {
		numbers = append(numbers, row[0])
	}
	return numbers
}

// readSinks returns the column i of each file sink.
func readSinks(t *testing.T, c *e2e.Campaign) map[string][]string {
	t.Helper()
	type row struct {
		I int64 `json:"i" parquet:"i,optional"`
	}
	held := map[string][]string{"r.csv": {}, "r.jsonl": {}, "r.parquet": {}}
	check := func(file string, err error) {
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
	}
	records, err := csv.NewReader(strings.NewReader(c.Read("r.csv"))).ReadAll()
	check("r.csv", err)
	for _, record := range records[min(1, len(records)):] {
		held["r.csv"] = append(held["r.csv"], record[0])
	}
	for line := range strings.Lines(c.Read("r.jsonl")) {
		var r row
		check("r.jsonl", json.Unmarshal([]byte(line), &r))
		held["r.jsonl"] = append(held["r.jsonl"], strconv.FormatInt(r.I, 10))
	}
	if data := []byte(c.Read("r.parquet")); len(data) > 0 {
		rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
		check("r.parquet", err)
		for _, r := range rows {
			held["r.parquet"] = append(held["r.parquet"], strconv.FormatInt(r.I, 10))
		}
	}
	return held
}

func TestBrokenCustomSinkIsReportedAndCatchesUp(t *testing.T) {
	for fault, message := range map[string]string{"panic": "the tally overflowed", "error": "the tally is full"} {
		t.Run(fault, func(t *testing.T) {
			c := e2e.New(t, taskProgram, "task: step\nparams: {i: {range: [1, 30]}}\n"+
				"sinks: [{type: tally, path: sound}, {type: tally, path: broken, fault: "+fault+"}]")
			c.Env = []string{"FARMRUN_TIME_SCALE=0.2"}
			expect(t, "done", c.Run("-np", "3").Expect(1, message).Summary().Done, 30)
			var want strings.Builder
			for _, row := range c.Query("SELECT _seq, i, square FROM sweep ORDER BY _seq") {
				want.WriteString(strings.Join(row, " ") + "\n")
			}
			expect(t, "the sound sink", c.Read("sound"), want.String())

			c.Write("mended", "")
			c.Run("-np", "3").Expect(0)
			expect(t, "both sinks", []string{c.Read("sound"), c.Read("broken")}, []string{want.String(), want.String()})
			expectEachRanOnce(t, c, 30)
		})
	}
}

func TestMistakeInACustomSinksEntryRunsNothing(t *testing.T) {
	c := e2e.New(t, taskProgram, "task: step\nparams: {i: 1}\nsinks: [{type: taly}]")
	c.Run("-np", "2").Expect(2, `sweep.yaml:3: .*did you mean "tally"`)
	c.Configure("task: step\nparams: {i: 1}\nsinks: [{type: tally, pth: out}]")
	c.Run("-np", "2").Expect(2, `sweep.yaml:3: .*did you mean "path"`)
	expect(t, "journal", c.Read("journal"), "")
}
