package output

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/output/flat"
	"github.com/farmrun/farmrun/internal/store"
)

// A tableFile is the file of one table.
type tableFile struct {
	path, format   string
	campaign, uuid string
	options        flat.Options
	table          *store.Table
	layout         string

	loaded bool        // false after an error: what follows may not match the disk
	shown  *version    // the visible content, or nil
	info   fs.FileInfo // of the visible file when it was last seen, or nil
	// spare is the file that was visible before, kept under the draft's name. It holds the
	// start of the visible one, so the next draft need not copy that.
	spare fs.FileInfo

	seq       int64 // the results up to this one are in the visible file or the draft
	continues bool  // the draft starts with the visible rows
	draft     *draft

	shownAt time.Time
	cost    time.Duration // of copying and showing the last draft
}

// load starts again from what is on the disk.
func (f *tableFile) load(c *store.Campaign, notice func(string)) (err error) {
	f.discard()
	f.removeDrafts()
	f.loaded = false
	f.layout = ""
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return err
	}
	f.shown, f.info, err = inspect(f.path, f.campaign, f.table.Name)
	if err != nil {
		return err
	}
	// After a drop or a change of store, the file may be the only copy of its results.
	if v := f.shown; v != nil && v.Rows > 0 && (v.UUID != c.UUID || v.Seq > c.LastSeq) {
		aside := f.path + ".old"
		for n := 2; exists(aside); n++ {
			aside = fmt.Sprintf("%s.old%d", f.path, n)
		}
		if err := file.Rename(f.path, aside); err != nil {
			return err
		}
		notice(fmt.Sprintf("%s held results that are not in this store; it is now %s", f.path, filepath.Base(aside)))
		f.shown, f.info = nil, nil
	}
	f.loaded = true
	return nil
}

// own returns the name of a hidden file of this process, which a joined run that thaws cannot take for its own.
func (f *tableFile) own(suffix string) string { return beside(f.path, suffix+processTag) }

var processTag = rand.Text()[:8]

// removeDrafts removes those of killed runs, and of frozen ones, which then cannot show them.
func (f *tableFile) removeDrafts() {
	dir := filepath.Dir(f.path)
	entries, _ := os.ReadDir(dir) // it may be yet to be made
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		for _, start := range []string{beside(f.path, draftSuffix), beside(f.path, spareSuffix)} {
			if tag, ok := strings.CutPrefix(path, start); ok && (tag == "" || len(tag) == len(processTag) && !strings.Contains(tag, ".")) {
				_ = os.Remove(path)
			}
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// align sets the file back to the start if its rows would now be written differently, and
// reports whether the layout changed.
func (f *tableFile) align(c *store.Campaign, t *store.Table) bool {
	text := fmt.Appendf(nil, "%s %d %s %t %t", c.UUID, c.Rewrites, f.format, f.options.Meta, f.options.Raw)
	if f.options.Meta { // an edited sweep changes _position
		text = append(text, c.Sweep...)
	}
	if f.options.Meta && t.Measured {
		text = append(text, store.MemoryColumn...)
	}
	for _, column := range t.Columns {
		text = fmt.Appendf(text, " %q %s", column.Name, column.Type)
		if column.Type.IsArray() && f.format == flat.Parquet {
			text = fmt.Append(text, column.MinDimensions, column.MaxDimensions)
		}
	}
	layout := fmt.Sprintf("%x", xxh3.Hash128(text).Bytes())
	if layout == f.layout {
		return false
	}
	f.discard()
	f.table, f.layout = t, layout
	f.seq, f.options.Signed = 0, nil
	f.continues = f.shown != nil && f.shown.Layout == layout
	if f.continues {
		f.seq, f.options.Signed = f.shown.Seq, f.shown.Signed
	}
	return true
}

// checkUnchanged returns ErrRewind if somebody else has changed or removed the visible file.
func (f *tableFile) checkUnchanged() error {
	info, err := os.Stat(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !unchanged(f.info, info) {
		return store.ErrRewind
	}
	return nil
}

// write adds the results that the file does not have yet.
func (f *tableFile) write(results []store.Result) error {
	var row store.Row
	for i := countThrough(results, f.seq); i < len(results); i++ {
		if err := f.begin(); err != nil {
			return err
		}
		f.draft.version.Rows++
		if err := f.draft.rows.Write(results[i].Fill(&row)); err != nil {
			return err
		}
	}
	return nil
}

// restartSigned sets the file back to the start, with a type for the column that holds negative numbers.
func (f *tableFile) restartSigned(column int) {
	f.discard()
	f.seq, f.continues = 0, false
	f.options.Signed = append(slices.Clone(f.options.Signed), column)
}

// due keeps the cost of Parquet linear, although each draft copies all earlier rows: the
// file must have grown by half, or the copying be a small share of the time that has passed.
func (f *tableFile) due() bool {
	if f.format != flat.Parquet || !f.continues {
		return true
	}
	return f.draft.version.Rows >= f.shown.Rows+f.shown.Rows/2 ||
		time.Since(f.shownAt) >= max(50*f.cost, 5*clock.Heartbeat)
}

func (f *tableFile) publish(final bool) error {
	switch {
	case f.draft == nil && f.continues && final && f.seq > f.shown.Seq:
		f.shown.Seq = f.seq // the results in between belong to other tables
		return f.record(*f.shown).save(f.path)
	case f.draft == nil && f.continues, !final && !f.due():
		return nil
	}
	if err := f.begin(); err != nil {
		return err
	}
	return f.show()
}

func (f *tableFile) record(versions ...version) record {
	return record{Campaign: f.campaign, Table: f.table.Name, Versions: versions}
}

// show puts the draft in the visible file's place.
func (f *tableFile) show() error {
	start := time.Now()
	info, err := f.draft.finish(f.info)
	if err != nil {
		return err
	}
	next := f.draft.version
	next.Seq = f.seq
	r := f.record(next)
	if f.shown != nil {
		r.Versions = append(r.Versions, *f.shown)
	}
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	if err := r.save(f.path); err != nil {
		return err
	}
	if err := f.swap(); err != nil {
		return err
	}
	f.shown, f.info = &next, info
	f.draft = nil
	f.continues = true
	f.shownAt = time.Now()
	f.cost += time.Since(start)
	return nil
}

// swap lets two files of lines take turns, so that each row is written just twice.
func (f *tableFile) swap() error {
	draft, last := f.own(draftSuffix), f.own(spareSuffix)
	keep := f.continues && f.format != flat.Parquet
	// Without hard links the name is missing for a moment, and a kill then means a refill.
	if keep {
		err := os.Link(f.path, last)
		if err != nil {
			err = os.Rename(f.path, last)
		}
		if err != nil {
			return err
		}
	}
	if err := file.Rename(draft, f.path); err != nil {
		return err
	}
	if keep && os.Rename(last, draft) == nil {
		f.spare = f.info
	}
	return nil
}

func (f *tableFile) discard() {
	if f.draft != nil {
		_ = f.draft.file.Close()
	}
	f.draft, f.spare = nil, nil
	_ = os.Remove(f.own(draftSuffix))
	_ = os.Remove(f.own(spareSuffix))
}

// close shows what was written, unless that is only the start of a refill.
func (f *tableFile) close() (err error) {
	defer f.discard()
	if !f.loaded {
		return nil
	}
	if f.continues || f.shown == nil || f.seq >= f.shown.Seq {
		err = f.publish(true)
	}
	if err == nil && f.spare != nil {
		_ = f.begin() // brings the spare up to date, for a tail -f that has it open
	}
	return err
}
