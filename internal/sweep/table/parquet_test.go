package table

import (
	"bytes"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
)

// parquetOf gives each row a row group of its own.
func parquetOf[T any](t testing.TB, rows ...T) string {
	t.Helper()
	var out bytes.Buffer
	if err := parquet.Write(&out, rows, parquet.MaxRowsPerRowGroup(1)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// parquetForms maps files to what show gives for them.
func parquetForms(t testing.TB) map[string]string {
	type plain struct {
		Index int64    `parquet:"__index_level_0__"`
		ID    string   `parquet:"id"`
		T     *float64 `parquet:"T"`
		Short float32  `parquet:"short"`
		Seed  uint64   `parquet:"seed"`
		On    bool     `parquet:"on"`
		Out   string   `parquet:"_out"`
	}
	type logical struct {
		Name  string    `parquet:"__index_level_0__"`
		Price int64     `parquet:"price,decimal(2:12)"`
		Day   int32     `parquet:"day,date"`
		At    time.Time `parquet:"at,timestamp(microsecond)"`
		Key   [16]byte  `parquet:"key,uuid"`
		Data  []byte    `parquet:"data"`
		JSON  string    `parquet:"json,json"`
	}
	type layer struct {
		Width *int32 `parquet:"width"`
	}
	type nested struct {
		Grid   [][]int32        `parquet:"grid,list"`
		Layers []layer          `parquet:"layers"`
		Last   *layer           `parquet:"last"`
		Counts map[string]int32 `parquet:"counts"`
	}
	flat := parquetOf(t, plain{7, "007", new(math.Inf(1)), 0.1, math.MaxUint64, true, "a"}, plain{ID: "1"})
	typed := parquetOf(t, logical{"first", -1250, 365, time.Unix(60, 5000), [16]byte{0: 0xab, 15: 1}, []byte{0xff}, `{"a": [1]}`})
	deep := parquetOf(t, nested{[][]int32{{1, 2}, {}, {3}}, []layer{{new(int32(8))}, {}}, &layer{}, map[string]int32{"a": 1}}, nested{})
	return map[string]string{
		flat: `id:text T:float short:float seed:uint on:bool out:text | "007" Infinity 0.1 18446744073709551615 true "a" | "1" null 0 0 false ""`,
		typed: `row_name:text price:float day:text at:text key:text data:text json:json | "first" -12.50 "1971-01-01" ` +
			`"1970-01-01T00:01:00.000005Z" "ab000000-0000-0000-0000-000000000001" "/w==" {"a":[1]}`,
		deep: `grid:json layers:json last:json counts:json | [[1,2],[],[3]] [{"width":8},{"width":null}] {"width":null} {"a":1} | [] [] null {}`,
	}
}

// show names each file t.csv, so these are known by their first bytes.
func TestParquetCellsKeepTheirValues(t *testing.T) {
	for content, want := range parquetForms(t) {
		if got, err := show(t, content, Options{}); got != want {
			t.Errorf("\n got %s, %v\nwant %s", got, err, want)
		}
	}
	if got, err := show(t, "PAR1,PAR2\n1,2\n", Options{}); got != "PAR1:int PAR2:int | 1 2" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestParquetFaultsNameTheirRow(t *testing.T) {
	type text struct{ A string }
	sound := parquetOf(t, text{"a"})
	for want, content := range map[string]string{
		"t.csv: cannot be read as Parquet":               sound[:len(sound)-1],
		"t.csv: the table is empty":                      parquetOf[text](t),
		`t.csv:2: column "A" has text that is not UTF-8`: parquetOf(t, text{"a"}, text{"\xff"}),
		"t.csv:1: this row is longer than the limit":     parquetOf(t, text{strings.Repeat("a", file.MaxLine)}),
		`t.csv:1: column "A" has float16`:                parquetOf(t, struct{ A [2]byte }{}),
	} {
		o := Options{Table: config.Table{Path: filepath.Join(t.TempDir(), "t.parquet")}}
		if _, err := show(t, content, o); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzParquet(f *testing.F) {
	for content := range parquetForms(f) {
		f.Add(content)
	}
	o := Options{Table: config.Table{Path: filepath.Join(f.TempDir(), "t.parquet")}}
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := show(t, content, o); err != nil && !strings.HasPrefix(err.Error(), "t.csv") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
