package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
)

const cursorFormat = 1

// A cursor records the progress of a sink that is no sink.Resumer. Losing it only causes
// redelivery. Its file is named by a digest, because an entry may hold a password.
type cursor struct {
	path   string
	Format int   `json:"format"`
	Seq    int64 `json:"seq"`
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

func (c *cursor) save(seq int64) error {
	c.Format, c.Seq = cursorFormat, seq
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
