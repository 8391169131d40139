package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/farmrun/farmrun/internal/file"
)

const recordFormat = 1

// A record is the proof that farmrun wrote a file. It lies beside the file, so that it moves
// with the folder and so that every campaign which names the file finds it.
type record struct {
	Format   int    `json:"format"`
	Campaign string `json:"campaign"`
	Table    string `json:"table"`
	// Versions are the newest content and the one before. The record is saved before the
	// file is replaced, so after a kill the file is one of the two.
	Versions []version `json:"versions"`
}

// A version describes one content of a file.
type version struct {
	UUID     string `json:"uuid"`
	Layout   string `json:"layout"` // a digest of all that the bytes depend on, besides the rows
	Seq      int64  `json:"seq"`    // it holds its table's results up to this one
	Rows     int64  `json:"rows"`
	Signed   []int  `json:"signed,omitempty"`
	Size     int64  `json:"size"`
	Sum      uint32 `json:"sum"`
	Modified int64  `json:"modified"`
}

// Files that go with a sink's file. Only the record outlasts a run.
const (
	recordSuffix = ".farm"
	draftSuffix  = ".next"
	spareSuffix  = ".last"
)

func beside(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+file.SafeName(filepath.Base(path))+suffix)
}

// readRecord takes a damaged record for none, which protects the file.
func readRecord(path string) (record, error) {
	var r record
	data, err := os.ReadFile(beside(path, recordSuffix))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return record{}, nil
	case err != nil:
		return r, err
	case json.Unmarshal(data, &r) != nil:
		return record{}, nil //nolint:nilerr // as the comment says
	case r.Format > recordFormat:
		return r, fmt.Errorf("%s was written by a newer farmrun; use that one, or move the file and %s away",
			path, beside(path, recordSuffix))
	}
	return r, nil
}

func (r record) save(path string) error {
	r.Format = recordFormat
	return saveJSON(beside(path, recordSuffix), r)
}

// inspect returns what farmrun left at path, or a nil version where there is nothing to
// lose. Anything else there is an error. An empty table stands for any of the campaign's.
func inspect(path, campaign, table string) (*version, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file; name one, or use an exec sink to feed a program", path)
	}
	r, err := readRecord(path)
	if err != nil {
		return nil, nil, err
	}
	if r.Format != 0 && r.Campaign == campaign && (table == "" || r.Table == table) {
		if v, err := r.match(path, info); v != nil || err != nil {
			return v, info, err
		}
	}
	const remedy = "move it away, and it is filled again from the store; or give the sink another path"
	switch {
	case info.Size() == 0:
		return nil, info, nil
	case r.Format == 0:
		return nil, nil, fmt.Errorf("%s exists and was not written by this sink, so it will not be overwritten; "+
			"move it away, or give the sink another path", path)
	case r.Campaign != campaign || table != "" && r.Table != table:
		return nil, nil, fmt.Errorf("%s holds table %s of campaign %s; %s", path, r.Table, r.Campaign, remedy)
	}
	return nil, nil, fmt.Errorf("%s has changed since farmrun wrote it, so it will not be overwritten; %s", path, remedy)
}

// match reads the file, unless it is large and has the very time that farmrun gave it.
func (r record) match(path string, info fs.FileInfo) (*version, error) {
	const large = 16 << 20
	for _, v := range r.Versions {
		if v.Size != info.Size() {
			continue
		}
		if v.Size >= large && v.Modified == info.ModTime().UnixNano() {
			return &v, nil
		}
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		sum := crc32.NewIEEE()
		_, err = io.Copy(sum, f)
		_ = f.Close()
		if err != nil {
			return nil, err
		}
		if sum.Sum32() == v.Sum {
			return &v, nil
		}
	}
	return nil, nil
}
