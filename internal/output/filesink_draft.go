package output

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/farmrun/farmrun/internal/output/flat"
)

// A draft is the hidden next content of a file. The visible file is never written to,
// because SIGKILL can cut even a single write short.
type draft struct {
	file    *os.File
	rows    flat.Writer
	version version
}

// Write counts and sums the draft's bytes on their way to the disk.
func (d *draft) Write(b []byte) (int, error) {
	n, err := d.file.Write(b)
	d.version.Size += int64(n)
	d.version.Sum = crc32.Update(d.version.Sum, crc32.IEEETable, b[:n])
	return n, err
}

// begin starts a draft, unless there is one. It goes on from the visible file, or from nothing.
func (f *tableFile) begin() error {
	if f.draft != nil {
		return nil
	}
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	start := time.Now()
	file, err := f.openDraft()
	if err != nil {
		return err
	}
	f.draft = &draft{file: file, version: version{UUID: f.uuid, Layout: f.layout, Signed: f.options.Signed}}
	f.options.NoHeader = f.continues
	f.draft.rows = flat.NewWriter(f.draft, f.format, f.table, f.options)
	if f.continues {
		err = f.draft.copyIn(f.path, f.shown)
	}
	f.cost = time.Since(start)
	return err
}

// openDraft takes over the spare, if there is one that nobody else has written to.
func (f *tableFile) openDraft() (*os.File, error) {
	name, spare := f.own(draftSuffix), f.spare
	f.spare = nil
	if info, err := os.Stat(name); err == nil && f.continues && unchanged(spare, info) {
		return os.OpenFile(name, os.O_WRONLY, 0)
	}
	_ = os.Remove(name)
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (d *draft) copyIn(path string, shown *version) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	d.version.Rows = shown.Rows
	if parquet, ok := d.rows.(*flat.ParquetWriter); ok {
		return parquet.Continue(from, shown.Size)
	}
	d.version.Size, d.version.Sum = shown.Size, shown.Sum
	have, err := d.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err := from.Seek(have, io.SeekStart); err != nil {
		return err
	}
	_, err = io.CopyN(d.file, from, shown.Size-have)
	return err
}

// finish makes the draft complete and durable, and closes it.
func (d *draft) finish(like os.FileInfo) (os.FileInfo, error) {
	if like != nil {
		_ = d.file.Chmod(like.Mode().Perm()) // some file systems have no permissions
	}
	if err := errors.Join(d.rows.Close(), d.file.Sync(), d.file.Close()); err != nil {
		return nil, err
	}
	info, err := os.Stat(d.file.Name())
	if err != nil {
		return nil, err
	}
	d.version.Modified = info.ModTime().UnixNano()
	return info, nil
}

// unchanged reports whether two looks at a path saw the same file, or both saw none.
func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
