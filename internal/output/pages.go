package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

const (
	// pageBytes bounds what one sink holds of the store, apart from a single larger result.
	pageBytes = 16 << 20
	// firstSpan is how many results are asked for while their size is unknown.
	firstSpan = 4096
	overhead  = int64(unsafe.Sizeof(store.Result{}))
)

var errFull = errors.New("the page is full")

// A pageReader copies results out of the store, so that no snapshot stays open for a sink.
type pageReader struct {
	store store.Store
	span  int64 // how many results should fill a page
}

// read returns the results after one sequence number, up to at most another, as a page for
// each table, and how far that is.
func (r *pageReader) read(ctx context.Context, tables []store.Table, after, last int64) (pages []store.Page, through int64, err error) {
	through = min(last, after+r.span)
	var rows, bytes int64
	for _, t := range tables {
		q := store.Query{Function: t.Function, BySeq: true, After: after, Through: through}
		page, size, err := r.readTable(ctx, q, pageBytes/int64(len(tables)))
		if errors.Is(err, errFull) {
			through = page.Results[len(page.Results)-1].Seq
		} else if err != nil {
			return nil, 0, err
		}
		pages = append(pages, page)
		rows += int64(len(page.Results))
		bytes += size
	}
	for i, p := range pages {
		pages[i].Results = p.Results[:countThrough(p.Results, through)]
	}
	if rows > 0 { // a little short of full, since breaking off a query is slow
		r.span = max(1, rows*pageBytes/bytes*7/8/int64(len(tables)))
	}
	return pages, through, nil
}

func (r *pageReader) readTable(ctx context.Context, q store.Query, maxBytes int64) (page store.Page, size int64, err error) {
	var cells []byte
	err = r.store.Read(ctx, q, func(t *store.Table) error {
		table := *t
		table.Columns = slices.Clone(t.Columns)
		page.Table = &table
		return nil
	}, func(row *store.Row) error {
		if size >= maxBytes {
			return errFull
		}
		cells = cells[:0]
		for _, cell := range row.Cells {
			cells = value.AppendValue(cells, cell)
		}
		page.Results = append(page.Results, store.Result{Meta: row.Meta, Seq: row.Seq, Run: row.Run, Cells: slices.Clone(cells)})
		size += overhead + int64(len(cells))
		return nil
	})
	return page, size, err
}

func countThrough(results []store.Result, seq int64) int {
	return sort.Search(len(results), func(i int) bool { return results[i].Seq > seq })
}

// nextBatch takes the longest run of one table's results that keeps the sequence.
func nextBatch(pages []store.Page) (store.Page, bool) {
	var first *store.Page
	for i := range pages {
		if p := &pages[i]; len(p.Results) > 0 && (first == nil || p.Results[0].Seq < first.Results[0].Seq) {
			first = p
		}
	}
	if first == nil {
		return store.Page{}, false
	}
	n := len(first.Results)
	for i := range pages {
		if p := &pages[i]; p != first && len(p.Results) > 0 {
			n = countThrough(first.Results[:n], p.Results[0].Seq)
		}
	}
	batch := store.Page{Table: first.Table, Results: first.Results[:n]}
	first.Results = first.Results[n:]
	return batch, true
}

const cursorFormat = 1

// A cursor records the progress of a sink that is no sink.Resumer. Losing it only causes
// redelivery. Its file is named by a digest, because an entry may hold a password.
type cursor struct {
	path   string
	shared func(seq int64) // nil unless the run is joined
	Format int             `json:"format"`
	Seq    int64           `json:"seq"`
}

func cursorDir(cfg *config.Config, uuid string) string {
	return filepath.Join(cfg.Dir, ".farm", "sinks-"+file.SafeName(uuid))
}

// loadCursor distrusts a cursor beyond the last result: the store was restored from a backup,
// and will give those numbers to other results.
func loadCursor(dir, key string, lastSeq int64) (*cursor, error) {
	c := &cursor{path: filepath.Join(dir, fmt.Sprintf("%x.json", xxh3.HashString128(key).Bytes()))}
	data, err := os.ReadFile(c.path)
	if err == nil && json.Unmarshal(data, c) == nil && c.Format == cursorFormat && c.Seq >= 0 && c.Seq <= lastSeq {
		return c, nil
	}
	return c, c.save(0)
}

// share goes on from where any joined run has brought the sink, and tells the others from now on.
func (c *cursor) share(turn Turn, campaign *store.Campaign) {
	key := campaign.UUID + " " + filepath.Base(c.path)
	c.Seq = max(c.Seq, turn.Cursor(key))
	c.shared = func(seq int64) { turn.SaveCursor(key, seq) }
}

func (c *cursor) save(seq int64) error {
	c.Format, c.Seq = cursorFormat, seq
	if c.shared != nil {
		c.shared(seq)
	}
	if err := saveJSON(c.path, c); err != nil {
		return fmt.Errorf("cannot note how far the sink has come: %w", err)
	}
	return nil
}

// saveJSON replaces a cursor's or a record's file.
func saveJSON(path string, state any) error {
	data, err := json.Marshal(state)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	return file.State(path, append(data, '\n'))
}

// Forget removes the cursors of a dropped campaign. It leaves the sinks' files, and the
// records beside them, by which a later campaign knows that it may move them aside.
func Forget(cfg *config.Config, uuid string) error { return os.RemoveAll(cursorDir(cfg, uuid)) }
