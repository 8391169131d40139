package storetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

var valueTests = map[string]func(*testing.T, Backend){
	"AwkwardValuesSurvive":         testAwkwardValues,
	"ValuesTakeTheirColumnsType":   testConversions,
	"DirtyTextWarnsOnce":           testDirtyText,
	"DiscoveryOrderChangesNothing": testDiscoveryOrder,
	"EveryDigitSurvivesInAnyOrder": testDigits,
	"NaNIsNotNull":                 testNaN,
	"RowPastALimitFailsAlone":      testLimits,
}

func float(f float64) value.Value { return value.AppendFloat(nil, f) }
func text(s string) value.Value   { return value.AppendText(nil, s) }
func data(s string) value.Value   { return value.AppendBytes(nil, []byte(s)) }

func moment(year, nanoseconds int) value.Value {
	return value.AppendTime(nil, time.Date(year, 1, 2, 3, 4, 10, nanoseconds, time.UTC))
}

func testAwkwardValues(t *testing.T, b Backend) {
	address := b.Address(t)
	for kind, values := range map[value.Type][]value.Value{
		value.Bool: {JSON("true"), JSON("false")},
		value.Int:  {JSON("%d", math.MinInt64), JSON("%d", math.MaxInt64), JSON("0")},
		value.Uint: {JSON("%d", uint64(math.MaxUint64)), JSON("%d", uint64(1<<63)), JSON("%d", math.MinInt64), JSON("0"), JSON("100000000")},
		value.Float: {float(0), float(math.NaN()), float(math.Inf(1)), float(math.Inf(-1)), float(math.Copysign(0, -1)),
			float(5e-324), float(math.MaxFloat64), float(3), float(1 << 62)},
		value.Number: {JSON("9007199254740993"), JSON("%d", uint64(math.MaxUint64)), JSON("%d", math.MinInt64), JSON("100000"), float(0.1), float(-1e300),
			float(5e-324), float(math.NaN()), float(math.Inf(1)), float(math.Inf(-1))},
		value.Text:  {text(""), text("007"), text("NaN"), text("'; DROP TABLE c; --\n\\.\n"), text("2020-01-02 03:04:05"), text(strings.Repeat("é", 1<<17))},
		value.Bytes: {data(""), data("\x00\xff\\")},
		value.Time:  {moment(1, 0), moment(1969, 999_999_000), moment(9999, 1000)},
		value.JSON:  {JSON("[]"), JSON(`{"a": {"b": [1, 0.5, null, "\""]}}`), JSON("%d", uint64(math.MaxUint64)), float(1e300), text("")},
	} {
		c := Open(t, address, string(kind)).Own().Define(Signature("p:"+string(kind), "r:"+string(kind)))
		values = append(values, JSON("null"))
		for n, v := range values {
			failed := failure(100+n, "no")
			failed.Params = list(v)
			c.Commit(record(n, list(v), list(v)), failed)
		}
		_, rows := c.Read(store.Query{})
		_, failed := c.Read(failures)
		for n, v := range values {
			Equal(t, append(rows[n].Cells, failed[n].Cells...), []value.Value{v, v, v})
		}
	}
}

func testConversions(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("i:int f:float s:text", "j:json at:time"))
	at := value.AppendTime(nil, time.Date(2020, 1, 1, 2, 0, 0, 1999, time.FixedZone("", 3600)))
	Equal(t, c.Commit(record(0, JSON("[1e3, 2, 1.10]"), list(JSON(`{"b": NaN, "a": -0.0}`), at))).Warnings, nil)
	c.WantRows(store.Query{}, `1000 2 "1.10" {"a":0,"b":"NaN"} "2020-01-01T01:00:00.000001Z"`)
	_, rows := c.Read(store.Query{})
	Equal(t, rows[0].Cells[:2], []value.Value{JSON("1000"), float(2)})
	Equal(t, c.Commit(record(1, JSON("[1, 9007199254740993, 1]"), list())).Warnings, nil)
	c.WantRows(store.Query{Where: where("i = 1")}, `1 9007199254740993 "1" null null`)
}

func testDirtyText(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("", "s:text j:json"))
	Equal(t, c.Commit(record(0, list(), list(text("\uFFFD"), list(text(`\x00`))))).Warnings, nil)
	Equal(t, len(c.Commit(record(1, list(), list(text("a"), list(text("\x00"))))).Warnings), 1)
	Equal(t, c.Commit(record(2, list(), list(text("\xffb\x00"), nil))).Warnings, nil)
	c.WantRows(store.Query{}, "\"\uFFFD\" "+`["\\x00"]`, `"a" ["\\x00"]`, `"\\xffb\\x00" null`)
	Equal(t, len(c.Own().Commit(record(3, list(), list(text("\xff"), nil))).Warnings), 1)
}

// discoverable holds values of every kind, which a discovered column may meet in any order.
var discoverable = []value.Value{
	JSON("null"), JSON("true"), JSON("-7"), JSON("%d", uint64(1e19)), float(2), float(1 << 62), float(1e19), JSON("9007199254740993"), float(0.1), float(1e-7), float(1e23),
	float(math.NaN()), float(math.Inf(-1)), float(math.Copysign(0, -1)), text("a\"é"), data(strings.Repeat("\xfe", 80)),
	moment(2020, 0), moment(2020, 120_000_999), JSON(`[1, {"k": 2}]`),
}

func testDiscoveryOrder(t *testing.T, b Backend) {
	address, random := b.Address(t), rand.New(rand.NewPCG(1, 2))
	var columns [][3]value.Value
	for _, v := range discoverable {
		columns = append(columns, [3]value.Value{v, nil, nil}, [3]value.Value{v, float(0.5), text("x")}, [3]value.Value{v, JSON("1"), float(1)},
			[3]value.Value{v, discoverable[random.IntN(len(discoverable))], discoverable[random.IntN(len(discoverable))]})
	}
	var records [3]store.Record
	for n := range records {
		body := value.AppendMap(nil, len(columns))
		for _, i := range random.Perm(len(columns)) {
			body = value.AppendValue(value.AppendText(body, fmt.Sprintf("k%02d", i)), columns[i][n])
		}
		records[n] = record(n, list(), body)
	}
	cells := func(name string, batches ...[]store.Record) (out []string) {
		c := Open(t, address, name).Own().Define(Signature("", ""))
		for _, batch := range batches {
			c.Commit(batch...)
		}
		table, rows := c.Read(store.Query{})
		for i, col := range table.Columns {
			want := value.Widen(value.Widen(columns[i][0].Type(), columns[i][1].Type()), columns[i][2].Type())
			if want == value.Float && slices.ContainsFunc(columns[i][:], func(v value.Value) bool { return v.Type() != value.Float && v.Float() >= 1<<53 }) {
				want = value.Number
			}
			Equal(t, col.Type, want)
			for _, r := range rows {
				out = append(out, fmt.Sprintf("%s %s %s", col.Name, r.Cells[i], r.Cells[i].AppendJSON(nil)))
			}
		}
		return out
	}
	want := cells("together", records[:])
	Equal(t, len(want), 3*len(columns))
	Equal(t, cells("forwards", records[:1], records[1:2], records[2:]), want)
	Equal(t, cells("backwards", records[2:], records[1:2], records[:1]), want)
}

func testDigits(t *testing.T, b Backend) {
	address := b.Address(t)
	large, half := record(0, list(), JSON(`{"n": -9007199254740993}`)), record(1, list(), JSON(`{"n": 0.5}`))
	for i, batches := range [][][]store.Record{{{large, half}}, {{half, large}}, {{large}, {half}}, {{half}, {large}}} {
		c := Open(t, address, fmt.Sprint("c", i)).Own().Define(Signature("", ""))
		for _, batch := range batches {
			c.Commit(batch...)
		}
		c.WantRows(store.Query{}, "-9007199254740993", "0.5")
		c.WantRows(store.Query{Where: where("n = -9007199254740992")})
		c.WantSelect(fmt.Sprintf("SELECT n FROM c%d WHERE n < 10 ORDER BY n", i), "-9007199254740993", "0.5")
	}

	// Only a failure has the large parameter when its type changes.
	c := Start(t, address)
	failed := failure(1, "no")
	failed.Params = JSON("[9007199254740993]")
	c.Commit(Result(0), failed)
	c.Define(Signature("x:float", "y:int")).Commit(record(2, JSON("[1e-7]"), JSON("[0]")))
	c.WantRows(failures, "9007199254740993")
	c.Define(Signature("x:text", "y:int"))
	c.WantRows(failures, `"9007199254740993"`)
	c.WantRows(store.Query{}, `"0" 0`, `"1e-07" 0`)
}

func testNaN(t *testing.T, b Backend) {
	c := Open(t, b.Address(t), "c").Own().Define(Signature("value:float", `it's":float _nan:int`))
	c.Commit(record(0, JSON("[NaN]"), JSON("[null, 1]")), record(1, JSON("[null]"), JSON("[NaN, 2]")), record(2, JSON("[NaN]"), JSON("[NaN, 3]")))
	c.WantRows(store.Query{Where: where("value = NaN", `it's" = null`)}, `"NaN" null 1`)

	assume := map[string]value.Value{"value": float(1), "a": float(math.NaN()), "z": float(math.Copysign(0, -1))}
	c.Signatures = []store.Signature{Signature("value:float a:float z:float", `it's":float _nan:int`)}
	Check(t, c.Owner.Define(t.Context(), store.Definition{Assume: assume}, c.Signatures, false))
	c.WantRows(store.Query{}, `"NaN" "NaN" 0 null 1`, `1 "NaN" 0 "NaN" 2`, `"NaN" "NaN" 0 "NaN" 3`)
	_, rows := c.Read(store.Query{})
	Equal(t, rows[0].Cells[2], assume["z"])

	c.Define(Signature("value:text a:float z:float", `it's":float _nan:int`))
	_, rows = c.Read(store.Query{})
	Equal(t, rows[2].Cells[:2], []value.Value{text("NaN"), float(math.NaN())})
}

func testLimits(t *testing.T, b Backend) {
	var wide, keys []string
	for i := range store.MaxColumns {
		wide, keys = append(wide, fmt.Sprintf("c%d:float", i)), append(keys, fmt.Sprintf(`"c%d": 0.5`, i))
	}
	body := JSON("{%s}", strings.Join(keys, ","))
	c := Start(t, b.Address(t))
	WantError(t, c.tryDefine(Signature("x:int", strings.Join(wide, " "))), nil, "limit is 900")
	huge := value.AppendBytes(nil, make([]byte, store.MaxTaskBytes))
	receipt := c.Commit(Result(0), record(1, JSON("[1]"), body), record(2, JSON("[2]"), list(huge)),
		record(3, JSON("[3]"), list(moment(10000, 0))), record(4, JSON("[4]"), JSON(`["four"]`)), Result(5))
	Equal(t, receipt, store.Receipt{Results: 2, Failures: 4, LastSeq: 2})
	c.WantRows(store.Query{}, "0 0", "5 50")
	c.WantRows(failures, "1", "2", "3", "4")
	_, rows := c.Read(failures)
	for i, word := range []string{"limit is 900", "limit is 256 MiB", "9999", `"y" is text`} {
		if f := rows[i].Failure; f.Kind != event.FailRefused || !strings.Contains(f.Error, word) {
			t.Errorf("got %+v, want a refusal with %q", f, word)
		}
	}
	full := Open(t, c.Address, "full").Own().Define(Signature("", strings.Join(wide, " ")))
	Equal(t, full.Commit(record(0, list(), body)).Results, 1)
}
