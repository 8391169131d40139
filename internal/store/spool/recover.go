package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/farmrun/farmrun/internal/store"
)

// Recover calls each with the checked batches that earlier runs left, in order, and stops at
// its first error. It changes nothing, so it may be called again, but only before this run's
// first Append. Once the batches are stored, remove deletes the files that it read.
func Recover(dir, campaign, uuid string, each func(Header, *store.Batch) error) (notices []string, remove func() error, err error) {
	f := folderOf(dir, campaign, uuid)
	names, others, err := f.list()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the spool: %w", err)
	}
	if others > 0 {
		notices = append(notices, fmt.Sprintf("%s holds results for another store, or for a campaign that was dropped; "+
			"they stay until a run uses that store, or you delete them", f.path))
	}
	for _, name := range names {
		path := filepath.Join(f.path, name)
		lost, err := replayFile(path, each)
		if err != nil {
			return notices, nil, err
		}
		if lost > 0 {
			notices = append(notices, fmt.Sprintf("the last %d bytes of %s are %v; their tasks run again", lost, path, errDamaged))
		}
	}
	return notices, func() (err error) {
		for _, name := range names {
			err = errors.Join(err, removeFile(filepath.Join(f.path, name)))
		}
		if len(names) > 0 {
			f.prune()
		}
		return err
	}, nil
}

func replayFile(path string, each func(Header, *store.Batch) error) (lost int64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // the run that wrote it has just dropped it
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read the spool: %w", err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return 0, fmt.Errorf("cannot read the spool: %w", err)
	}
	return replay(path, reader{file: file, end: info.Size()}, each)
}

// replay yields a segment's batches up to any damage, and returns how many bytes lie from there on.
func replay(path string, r reader, each func(Header, *store.Batch) error) (lost int64, err error) {
	var sound int64
	h, err := r.header()
	for err == nil && r.at < r.end {
		sound = r.at
		var b *store.Batch
		b, err = r.batch()
		if b != nil {
			if err := each(h, b); err != nil {
				return 0, err
			}
		}
	}
	switch {
	case errors.Is(err, errDamaged):
		return r.end - sound, nil
	case err != nil:
		return 0, fmt.Errorf("cannot read the spool file %s: %w", path, err)
	}
	return 0, nil
}
