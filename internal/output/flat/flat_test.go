package flat

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/value"
)

func table(t value.Type, names ...string) *store.Table {
	out := &store.Table{}
	for _, name := range names {
		out.Columns = append(out.Columns, store.Column{Column: value.Column{Name: name, Type: t}})
	}
	return out
}

func row(cells ...value.Value) *store.Row { return &store.Row{Cells: cells} }
func txt(s string) value.Value            { return value.AppendText(nil, s) }
func num(n int64) value.Value             { return value.AppendInt(nil, n) }
func flt(f float64) value.Value           { return value.AppendFloat(nil, f) }

func TestCells(t *testing.T) {
	nested, _, _ := value.ParseJSON(nil, []byte(`{"b":[1,"x"],"a":null}`), false)
	for _, c := range []struct {
		cell      value.Value
		csv, json string
	}{
		{nil, ``, `null`},
		{txt(""), `""`, `""`},
		{txt(`a,"b"` + "\n"), `"a,""b""` + "\n\"", `"a,\"b\"\n"`},
		{txt("=1+1"), `'=1+1`, `"=1+1"`},
		{txt(" @SUM(1,2)"), `"' @SUM(1,2)"`, `" @SUM(1,2)"`},
		{txt("-2+3"), `'-2+3`, `"-2+3"`},
		{txt("a;=1"), `"a;=1"`, `"a;=1"`},
		{txt("-1.5e-3"), `-1.5e-3`, `"-1.5e-3"`},
		{txt("+"), `+`, `"+"`},
		{num(-7), `-7`, `-7`},
		{value.AppendUint(nil, math.MaxUint64), `18446744073709551615`, `18446744073709551615`},
		{flt(math.Copysign(0, -1)), `-0`, `-0.0`},
		{flt(math.Inf(-1)), `-Infinity`, `"-Infinity"`},
		{flt(math.NaN()), `NaN`, `"NaN"`},
		{flt(5e-324), `5e-324`, `5e-324`},
		{flt(1 << 64), `18446744073709552000`, `18446744073709552000.0`},
		{value.AppendBool(nil, true), `true`, `true`},
		{value.AppendBytes(nil, []byte{0xfb, 0}), `+wA=`, `"+wA="`},
		{value.AppendBytes(nil, nil), `""`, `""`},
		{value.AppendTime(nil, time.Unix(0, 1000)), `1970-01-01T00:00:00.000001Z`, `"1970-01-01T00:00:00.000001Z"`},
		{storetest.Array("float16", []int{1, 3}, 0x8000, 0x3c00, 0x7e00), `"[[-0.0,1.0,""NaN""]]"`, `[[-0.0,1.0,"NaN"]]`},
		{nested, `"{""a"":null,""b"":[1,""x""]}"`, `{"a":null,"b":[1,"x"]}`},
	} {
		tab, r := table(value.JSON, "i", "v"), row(num(1), c.cell)
		if got := string(newLineWriter(io.Discard, CSV, tab, Options{}).appendRow(nil, r)); got != "1,"+c.csv+"\n" {
			t.Errorf("CSV %q, want the cell %q", got, c.csv)
		}
		if got := string(newLineWriter(io.Discard, JSONL, tab, Options{}).appendRow(nil, r)); got != `{"i":1,"v":`+c.json+"}\n" {
			t.Errorf("JSON %q, want the cell %q", got, c.json)
		}
	}
}

func TestNamesAndRowsThatReadersWouldLose(t *testing.T) {
	for _, c := range []struct {
		format string
		names  []string
		o      Options
		want   string
	}{
		{CSV, []string{"=x", "T", "t", "T"}, Options{}, "'=x,T,t,T\n,,,\n"},
		{CSV, []string{"=x"}, Options{Raw: true}, "=x\n\"\"\n"},
		{CSV, nil, Options{}, "_replicate\n0\n"},
		{JSONL, []string{"x", "x", "x_result"}, Options{}, `{"x":null,"x_result_result":null,"x_result":null}` + "\n"},
		{JSONL, []string{"_seq"}, Options{Keys: true},
			`{"_seq_result":null,"_id":"00000000-0000-0000-0000-000000000000","_seq":0}` + "\n"},
	} {
		l := newLineWriter(io.Discard, c.format, table(value.Int, c.names...), c.o)
		if got := string(l.appendRow(l.buf, row(make([]value.Value, len(c.names))...))); got != c.want {
			t.Errorf("%q gives %q, want %q", c.names, got, c.want)
		}
	}
}

func TestLinesDoNotAllocate(t *testing.T) {
	r, buf := row(num(1), flt(0.1), txt(`="a"`), value.AppendBytes(nil, []byte("abc"))), make([]byte, 0, 1024)
	for _, format := range []string{CSV, JSONL} {
		l := newLineWriter(io.Discard, format, table(value.JSON, "a", "b", "c", "d"), Options{Meta: true})
		if n := testing.AllocsPerRun(1000, func() { l.appendRow(buf, r) }); n != 0 {
			t.Errorf("%s: %v allocations for a row", format, n)
		}
	}
}

func FuzzCellsReadBack(f *testing.F) {
	for i, s := range []string{"", `"`, "a,b\n", "=A1", "-1e5", "-1e", "-.", "+.5", "\t1", "-1e+"} {
		f.Add(s, math.Float64bits(math.Pow(-17.3, float64(3*i))))
	}
	formula := regexp.MustCompile(`(?s)^([\t\r]|[\x00- ]*([=@]|[-+].))`)
	number := regexp.MustCompile(`^[\x00- ]*[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	f.Fuzz(func(t *testing.T, s string, bits uint64) {
		clean, _ := value.CleanText([]byte(s))
		s, x := string(clean), math.Float64frombits(bits)
		if math.IsNaN(x) || math.IsInf(x, 0) {
			x = 0
		}
		tab, r := table(value.JSON, "S", "X"), row(txt(s), flt(x))
		got, err := csv.NewReader(bytes.NewReader(newLineWriter(io.Discard, CSV, tab, Options{}).appendRow(nil, r))).Read()
		want := strings.ReplaceAll(s, "\r\n", "\n") // as encoding/csv does
		if formula.MatchString(s) && (s[0] == '\t' || s[0] == '\r' || !number.MatchString(s)) {
			want = "'" + want
		}
		if err != nil || got[0] != want {
			t.Fatalf("CSV gives back %q, %v; want %q", got, err, want)
		}
		if back, _ := strconv.ParseFloat(got[1], 64); math.Float64bits(back) != math.Float64bits(x) {
			t.Fatalf("CSV gives back %v for %v", back, x)
		}
		var object struct {
			S string
			X float64
		}
		err = json.Unmarshal(newLineWriter(io.Discard, JSONL, tab, Options{}).appendRow(nil, r), &object)
		if err != nil || object.S != s || math.Float64bits(object.X) != math.Float64bits(x) {
			t.Fatalf("JSON gives back %+v, %v; want %q, %v", object, err, s, x)
		}
	})
}

func readParquet(t *testing.T, data []byte) (*parquet.File, []parquet.Row) {
	t.Helper()
	f, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	var rows []parquet.Row
	for r, buf := parquet.NewReader(f), make([]parquet.Row, 100); !errors.Is(err, io.EOF); {
		var n int
		n, err = r.ReadRows(buf)
		if err != nil && !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		for _, row := range buf[:n] {
			rows = append(rows, row.Clone())
		}
	}
	return f, rows
}

func TestParquetContinuesWithoutPilingUpRowGroups(t *testing.T) {
	var data []byte
	var total int64
	for _, more := range []int{3, 0, groupRows / 4, 1, 1, 1} {
		var out bytes.Buffer
		p := newParquetWriter(&out, table(value.Int, "z", "a"), Options{})
		var err error
		if data != nil {
			err = p.Continue(bytes.NewReader(data), int64(len(data)))
		}
		for range more {
			err = errors.Join(err, p.Write(row(num(total), nil)))
			total++
		}
		if err := errors.Join(err, p.Close()); err != nil {
			t.Fatal(err)
		}
		data = out.Bytes()
	}
	f, rows := readParquet(t, data)
	if len(f.RowGroups()) != 2 || int64(len(rows)) != total || f.Schema().Fields()[0].Name() != "z" {
		t.Fatalf("%d rows of %d in %d groups, as %v", len(rows), total, len(f.RowGroups()), f.Schema())
	}
	for i, r := range rows {
		if r[0].Int64() != int64(i) || !r[1].IsNull() {
			t.Fatalf("row %d is %v", i, r)
		}
	}
}

func TestParquetHoldsNegativeAndHugeIntegersTogether(t *testing.T) {
	tab := table(value.Uint, "u")
	if _, ok := errors.AsType[*NegativeError](newParquetWriter(io.Discard, tab, Options{}).Write(row(num(-1)))); !ok {
		t.Error("an unsigned column took -1")
	}
	var out bytes.Buffer
	p := newParquetWriter(&out, tab, Options{Signed: []int{0}})
	if err := errors.Join(p.Write(row(num(-2))), p.Write(row(value.AppendUint(nil, math.MaxUint64))), p.Close()); err != nil {
		t.Fatal(err)
	}
	_, rows := readParquet(t, out.Bytes())
	ones := bytes.Repeat([]byte{0xff}, 8)
	if !bytes.Equal(rows[0][0].ByteArray(), slices.Concat(ones, []byte{0xfe})) ||
		!bytes.Equal(rows[1][0].ByteArray(), slices.Concat([]byte{0}, ones)) {
		t.Errorf("got %x and %x", rows[0][0].ByteArray(), rows[1][0].ByteArray())
	}
}

func BenchmarkRow(b *testing.B) {
	tab := table(value.Int, "i", "n")
	tab.Columns = append(tab.Columns, table(value.Float, "x").Columns[0], table(value.Text, "s").Columns[0])
	r := row(num(123456), num(7), flt(math.Pi), txt("sample"))
	for _, format := range []string{CSV, JSONL} {
		b.Run(format, func(b *testing.B) {
			l, buf := newLineWriter(io.Discard, format, tab, Options{}), make([]byte, 0, 256)
			for b.Loop() {
				l.appendRow(buf, r)
			}
		})
	}
	b.Run(Parquet, func(b *testing.B) {
		p := newParquetWriter(io.Discard, tab, Options{})
		for b.Loop() {
			if err := p.Write(r); err != nil {
				b.Fatal(err)
			}
		}
	})
}
