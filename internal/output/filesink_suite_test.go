package output

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/sink"
	"github.com/farmrun/farmrun/sink/sinktest"
)

func numbersIn(format string, data []byte) (numbers []int, err error) {
	type row struct {
		N int `parquet:"n,optional"`
	}
	var rows []row
	switch format {
	case flat.Parquet:
		rows, err = parquet.Read[row](bytes.NewReader(data), int64(len(data)))
	case flat.JSONL:
		for line := range bytes.Lines(data) {
			rows = append(rows, row{})
			if err := json.Unmarshal(line, &rows[len(rows)-1]); err != nil {
				return nil, err
			}
		}
	default:
		records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil {
			return nil, err
		}
		for _, record := range records[1:] {
			n, _ := strconv.Atoi(record[slices.Index(records[0], "n")])
			rows = append(rows, row{n})
		}
	}
	for _, r := range rows {
		numbers = append(numbers, r.N)
	}
	return numbers, err
}

func TestFileSinksPassTheSuite(t *testing.T) {
	for _, format := range fileFormats {
		t.Run(format, func(t *testing.T) {
			sinktest.Run(t, sinktest.Suite{
				Open:    fileOpener(format),
				Options: map[string]any{"path": "new/out." + format},
				Held: func(spec sink.Spec) (held []int, err error) {
					paths, err := filepath.Glob(spec.Path("new/out*"))
					for _, path := range paths {
						data, err := os.ReadFile(path)
						if err != nil {
							return nil, err
						}
						numbers, err := numbersIn(format, data)
						if err != nil {
							return nil, err
						}
						held = append(held, numbers...)
					}
					return held, err
				},
			})
		})
	}
}

func TestParquetCopiesEachRowAFewTimes(t *testing.T) {
	f := &tableFile{format: flat.Parquet, continues: true, shown: &version{}, draft: &draft{}, shownAt: time.Now(), cost: time.Hour}
	const rows = 1_000_000
	var written int64
	for f.draft.version.Rows < rows {
		f.draft.version.Rows += 100
		if f.due() {
			f.shown.Rows = f.draft.version.Rows
			written += f.shown.Rows
		}
	}
	if written > 3*rows || f.shown.Rows < rows*2/3 {
		t.Errorf("wrote %d rows to show %d of %d", written, f.shown.Rows, rows)
	}
}
