package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

var rowTests = map[string]func(*testing.T, Backend){
	"RowsComeBackByPositionAndBySequence":  testOrder,
	"RowsStoredLongAfterTheirTurnComeInIt": testLateRows,
	"SuccessRemovesFailure":                testRetry,
	"RenumberMovesResultsAndFailures":      testRenumber,
	"AnotherSweepIsReadInItsOwnOrder":      testUnder,
	"ConditionsMeanTheSameInBothStores":    testConditions,
	"ForgetRemovesOnlyWhatMatches":         testForget,
	"DriverFunctionsReplayExactly":         testDriver,
	"RefusedRowFailsAlone":                 testRefused,
	"CausesIgnoreNumbers":                  testCauses,
	"ReadIsOneSnapshot":                    testSnapshot,
	"PreloadingChangesNoOutcome":           testPreloading,
	"ListsAndMapsLeaveNothingBehind":       testMixedForms,
	"EarlierCampaignGainsUsage":            testUsage,
	"SelectChangesNothing":                 testSelect,
}

var failures = store.Query{Failures: true}

// The campaign's own result has the name of a new column.
func testUsage(t *testing.T, b Backend) {
	signature := Signature("x:int", "_memory:int")
	c := Open(t, b.Address(t), "c").Own().Define(signature)
	c.Commit(Result(0), failure(1, "no"))
	signature.Measured = true
	measured, failed := retried(Result(1)), failure(2, "no")
	measured.Usage, failed.Usage = store.Usage{Memory: 5 << 30, CPUSeconds: 1.5, Stderr: "careful\n"}, store.Usage{Memory: 7}
	c.Own().Define(signature).Commit(measured, failed)
	c.WantRows(store.Query{}, "0 0", "1 10")
	table, rows := c.Read(store.Query{Stderr: true})
	Equal(t, []any{table.Measured, rows[0].Usage, rows[1].Usage}, []any{true, store.Usage{}, measured.Usage})
	c.WantRows(store.Query{NoMeta: true, Where: where("_cpu_seconds > 1")}, "1 10")
	_, rows = c.Read(failures)
	Equal(t, []any{len(rows), rows[0].Usage}, []any{1, failed.Usage})
}

func testOrder(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	Equal(t, c.Commit(Result(2), failure(3, "no"), Result(0)), store.Receipt{Results: 2, Failures: 1, LastSeq: 2})
	Equal(t, c.Commit(), store.Receipt{LastSeq: 2})
	Equal(t, c.Own().Commit(Result(1)), store.Receipt{Results: 1, LastSeq: 3})
	c.WantRows(store.Query{}, "0 0", "1 10", "2 20")
	c.WantRows(store.Query{BySeq: true, Through: 3}, "2 20", "0 0", "1 10")
	c.WantRows(store.Query{BySeq: true, After: 1, Through: 2}, "0 0")
	c.WantRows(store.Query{BySeq: true, After: 3, Through: 9})
	_, rows := c.Read(store.Query{})
	Equal(t, rows[1], store.Row{Meta: Result(1).Meta, Seq: 3, Run: 2, Cells: []value.Value{JSON("1"), JSON("10")}})
	_, rows = c.Read(store.Query{NoMeta: true, Where: where("_seconds < 0.5")})
	Equal(t, rows[1], store.Row{Meta: store.Meta{Position: 1}, Cells: []value.Value{JSON("1"), JSON("10")}})
	_, rows = c.Read(store.Query{NoMeta: true, BySeq: true, After: 2, Through: 3})
	Equal(t, rows, []store.Row{{Meta: store.Meta{Position: 1}, Seq: 3, Cells: []value.Value{JSON("1"), JSON("10")}}})
	_, rows = c.Read(failures)
	Equal(t, rows, []store.Row{{Meta: Result(3).Meta, Run: 1, Cells: []value.Value{JSON("3")}, Failure: store.ReadFailure(failure(3, "no").Body)}})
	c.WantSelect("SELECT x, _id, _started FROM c WHERE y = 10", "1 "+id(1).String()+" 2023-11-14T22:13:20.123456Z")
	c.WantSelect("SELECT x, kind, error, stderr, host FROM c_failures", "3 error no tail node7")
	Equal(t, c.Describe().LastSeq, 3)
}

func testLateRows(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(failure(0, "no"), Result(2), Result(5), failure(4, "no"), Result(6), Result(3), Result(1))
	b.Exec(t, c.Address, "UPDATE c SET _seq = _seq + 1000000 WHERE x IN (1, 3)")
	c.WantRows(store.Query{}, "1 10", "2 20", "3 30", "5 50", "6 60")
}

func testRetry(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	var first, second []store.Record
	for n := range 1200 {
		first, second = append(first, failure(n, "old")), append(second, retried(Result(n)))
	}
	c.Commit(first...)
	second[0] = retried(failure(0, "new\x00"))
	c.Commit(append(second, failure(2000, "replaced at once"), retried(Result(2000)))...)
	c.WantCounts(store.Counts{Done: 1200, Failed: 1})
	c.WantSelect("SELECT x, error FROM c_failures", `0 new\x00`)
}

func known(c *Campaign) map[value.ID]store.Known {
	got := map[value.ID]store.Known{}
	Check(c.T, c.Owner.Known(c.T.Context(), func(k store.Known) { got[k.ID] = k }))
	return got
}

// backwards is a sweep of the tasks below n that are no multiples of 3, from the last.
type backwards struct {
	n       int
	numbers map[value.ID]int
}

func (s backwards) Len() int64                        { return int64(s.n) }
func (backwards) Fingerprint(store.Definition) string { return "backwards" }

func (s backwards) Place(_ context.Context, _ *store.Campaign, places []store.Place) error {
	for i, p := range places {
		places[i].Position = store.NoPosition
		if n := s.numbers[p.ID]; n%3 != 0 {
			places[i].Position = int64(s.n - 1 - n)
		}
	}
	return nil
}

func testUnder(t *testing.T, b Backend) {
	const n = 9000 // rows for several fetches
	c, sweep := Start(t, b.Address(t)), backwards{n, map[value.ID]int{}}
	c.Commit(Results(0, n)...)
	var want []string
	for i := n - 1; i >= 0; i-- {
		sweep.numbers[id(i)] = i
		if i%3 != 0 {
			want = append(want, fmt.Sprint(i, 10*i))
		}
	}
	under := &Campaign{T: t, Store: c.Store.Under(sweep)}
	under.WantRows(store.Query{}, want...)
	under.WantCounts(store.Counts{Done: 6000, Outside: 3000})
	Equal(t, under.Describe().Total, n)
	_, rows := under.Read(store.Query{Outside: true})
	Equal(t, []int64{rows[2].Position, rows[6000].Position, int64(len(rows))}, []int64{3, store.NoPosition, n})
	Equal(t, slices.IsSortedFunc(rows[6000:], func(a, b store.Row) int { return slices.Compare(a.ID[:], b.ID[:]) }), true)
	c.Commit(Results(n, n+20)...)
	under.WantRows(store.Query{AnyOrder: true}, want...)
	c.WantCounts(store.Counts{Done: n + 20})
}

func testRenumber(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(append(Results(0, 3), failure(3, "a"), failure(4, "b"))...)
	moves := map[value.ID]int64{id(0): 7, id(1): store.NoPosition, id(3): 0, id(4): store.NoPosition}
	Check(t, c.Owner.Renumber(t.Context(), "old", 1, maps.All(map[value.ID]int64{})))
	for range 2 {
		Check(t, c.Owner.Renumber(t.Context(), "new", 8, maps.All(moves)))
	}
	c.WantCounts(store.Counts{Done: 2, Failed: 1, Outside: 1, FailedOutside: 1})
	c.WantRows(store.Query{}, "2 20", "0 0")
	c.WantRows(store.Query{Outside: true}, "2 20", "0 0", "1 10")
	c.WantRows(store.Query{Outside: true, NoMeta: true}, "2 20", "0 0", "1 10")
	Equal(t, known(c), map[value.ID]store.Known{
		id(0): {ID: id(0), Position: 7}, id(1): {ID: id(1), Position: -1}, id(2): {ID: id(2), Position: 2},
		id(3): {ID: id(3), Run: 1, Failed: true}, id(4): {ID: id(4), Position: -1, Run: 1, Failed: true}})
	got := c.Describe()
	Equal(t, []any{got.Sweep, got.Total}, []any{"new", int64(8)})
}

// where makes conditions from ones such as `x > 3`, whose values are JSON.
func where(conditions ...string) (out []store.Condition) {
	for _, text := range conditions {
		words := strings.SplitN(text, " ", 3)
		out = append(out, store.Condition{Column: words[0], Op: words[1], Value: JSON("%s", words[2])})
	}
	return out
}

func testConditions(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("x:int", `f:float u:uint s";--:text j:json ok:bool`))
	for n, body := range []string{
		`[NaN, 18446744073709551615, "a'b", [1], true]`, `[Infinity, 9999999999999999999, "B", 2, false]`,
		`[0.5, 3, "1.10", "z", null]`, `[null, null, null, null, null]`,
	} {
		c.Commit(record(n, JSON("[%d]", n), JSON("%s", body)))
	}
	for condition, want := range map[string][]int64{
		"x >= 2": {2, 3}, "x < 1.5": {0, 1}, "x != 1": {0, 2, 3}, "_seq = 2": {1}, "_rank > 3": nil,
		"f > 0": {1, 2}, "f <= Infinity": {1, 2}, "f >= NaN": nil, "f = NaN": {0}, "f != 0.5": {0, 1},
		"f = null": {3}, "f != null": {0, 1, 2}, "u > 9999999999999999999": {0}, "u < 18446744073709551615": {1, 2},
		`s";-- = "a'b"`: {0}, `s";-- < "a"`: {1, 2}, `s";-- = 1.10`: {2}, `s";-- = "' OR 1=1"`: nil,
		"j = [1.0]": {0}, "j > 1": {1}, "ok = false": {1}, `_started > "2023-11-14"`: {0, 1, 2, 3},
		`_id = "` + id(2).String() + `"`: {2},
	} {
		var got []int64
		_, rows := c.Read(store.Query{Where: where(condition)})
		for _, r := range rows {
			got = append(got, r.Position)
		}
		Equal(t, map[string][]int64{condition: got}, map[string][]int64{condition: want})
	}
	WantError(t, c.tryRead(t.Context(), store.Query{Where: where("_seconsd > 1")}), nil, `did you mean "_seconds"`)
	WantError(t, c.tryRead(t.Context(), store.Query{Where: where(`f > "warm"`)}), nil, `"f"`, "float", "warm")
	WantError(t, c.tryRead(t.Context(), store.Query{Where: where("x ; 1")}), nil, "not a comparison")
}

func testForget(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(append(Results(0, 5), failure(5, "a"), failure(6, "b"))...)
	forget := func(conditions ...string) [2]int64 {
		results, failed, err := c.Owner.Forget(t.Context(), where(conditions...))
		Check(t, err)
		return [2]int64{results, failed}
	}
	Equal(t, forget("x > 9"), [2]int64{})
	Equal(t, c.Describe().Forgets, 0)
	Equal(t, forget("y >= 40"), [2]int64{1, 0})
	Equal(t, forget("x > 2.5", "x < 6"), [2]int64{1, 1})
	c.WantRows(store.Query{Failures: true, Where: where("y > 0")})
	c.WantRows(failures, "6")
	Equal(t, c.Commit(Result(4)).LastSeq, 6)
	c.WantRows(store.Query{}, "0 0", "1 10", "2 20", "4 40")
	Equal(t, forget(), [2]int64{4, 1})
	Equal(t, c.Describe().Forgets, 3)
}

func testDriver(t *testing.T, b Backend) {
	f, g := Signature("x:int", "y:text z:float"), Signature("x:text", "")
	f.Driven, g.Driven, g.Function = true, true, "failures"
	c := Open(t, b.Address(t), "c").Own().Define(f)
	odd := value.AppendText(nil, "a\x00\xff")
	c.Commit(record(0, JSON("[1]"), list(odd, JSON("2"))), failure(1, "f"))
	c.Define(f, g)
	result, failed := record(2, JSON(`["a"]`), JSON(`{"b": 1, "a": [NaN]}`)), failure(3, "g")
	result.Function, failed.Function, failed.Params = 1, 1, JSON(`["b"]`)
	c.Commit(result, failed)

	_, rows := c.Read(store.Query{Function: "f", Encoded: true})
	Equal(t, string(rows[0].Encoded), "\x82\xa1y"+string(odd)+"\xa1z\x02")
	_, rows = c.Read(store.Query{Function: "failures", Encoded: true})
	Equal(t, rows[0].Encoded, result.Body)
	c.WantRows(store.Query{Function: "f", Failures: true}, "1")
	c.WantRows(store.Query{Function: "failures", Failures: true}, `"b"`)
	c.WantSelect("SELECT z FROM c_f", "2")
	c.WantSelect("SELECT b FROM c_failures_2", "1")
	c.WantSelect("SELECT _function, x, x_2 FROM c_failures ORDER BY _position", "f 1 <nil>", "failures <nil> b")
	c.WantCounts(store.Counts{Done: 2, Failed: 2})
	Equal(t, len(known(c)), 4)
	WantError(t, c.tryRead(t.Context(), store.Query{}), nil, "f, failures")
}

func testRefused(t *testing.T, b Backend) {
	for name, trigger := range b.Triggers {
		t.Run(name, func(t *testing.T) {
			c := Start(t, b.Address(t))
			b.Exec(t, c.Address, trigger)
			Equal(t, c.Commit(Results(0, 8)...), store.Receipt{Results: 5, Failures: 3, LastSeq: 5})
			c.WantSelect("SELECT x, _seq FROM c ORDER BY x", "1 1", "2 2", "4 3", "5 4", "7 5")
			c.WantSelect("SELECT x, kind FROM c_failures WHERE error <> '' ORDER BY x", "0 refused", "3 refused", "6 refused")
			Equal(t, c.Commit(retried(Result(3)), Result(8)), store.Receipt{Results: 1, Failures: 1, LastSeq: 6})
			c.WantCounts(store.Counts{Done: 6, Failed: 3})
		})
	}
}

func testCauses(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	outside := failure(9, "rare")
	outside.Position = store.NoPosition
	c.Commit(failure(0, "rare"), failure(3, "step 12: energy -1.5e9"), failure(2, "step 7: energy 3"), failure(4, "other"), outside)
	got, err := c.Store.Causes(t.Context(), 2)
	Check(t, err)
	Equal(t, got, []event.Cause{
		{Count: 2, Varied: true, Failure: store.ReadFailure(failure(2, "step 7: energy 3").Body), Params: "x=2", ID: Result(2).ID.String()},
		{Count: 1, Failure: store.ReadFailure(failure(0, "rare").Body), Params: "x=0", ID: Result(0).ID.String()}})
}

func testSnapshot(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(Results(0, 3000)...)
	var rows int
	var late *store.Batch
	Check(t, c.Store.Read(t.Context(), store.Query{}, func(*store.Table) error {
		late = c.Batch(Result(3000))
		if _, err := c.Owner.Commit(t.Context(), late); !errors.Is(err, store.ErrAway) {
			return err
		}
		return nil // SQLite on a network file system makes the writer wait
	}, func(*store.Row) error {
		rows++
		return nil
	}))
	Equal(t, rows, 3000)
	_, err := c.Owner.Commit(t.Context(), late)
	Check(t, err)

	enough := errors.New("enough")
	WantError(t, c.Store.Read(t.Context(), store.Query{}, nil, func(*store.Row) error { return enough }), enough)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	WantError(t, c.tryRead(ctx, store.Query{}), context.Canceled)
	c.WantCounts(store.Counts{Done: 3001})
}

func testSelect(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(Results(0, 3)...)
	var got []any
	Check(t, c.Store.Select(t.Context(), "SELECT sum(y), avg(x * $2), min(x) = $1, max($3), NULL FROM c WHERE x >= $1",
		[]any{1, 0.5, "it's"}, func(row []any) error {
			got = append(got, row...)
			return nil
		}))
	Equal(t, got, []any{int64(30), 0.75, int64(1), "it's", nil})
	if c.Store.Select(t.Context(), "DELETE FROM c", nil, func([]any) error { return nil }) == nil {
		t.Error("Select ran a DELETE")
	}
	c.WantCounts(store.Counts{Done: 3})
}
