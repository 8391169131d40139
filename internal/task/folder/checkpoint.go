package folder

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// CheckpointRoot returns the folder with the checkpoints of all campaigns of this name, under their keys.
func (l *Layout) CheckpointRoot() string {
	if l.Trial {
		return l.beside("", "checkpoints")
	}
	return filepath.Join(l.Dir, file.SafeName(l.Campaign)+".checkpoints")
}

// Checkpoints returns the folder with this campaign's checkpoints, each named after its task.
func (l *Layout) Checkpoints() string { return filepath.Join(l.CheckpointRoot(), l.CheckpointKey) }

// Checkpoint returns the path of a task's checkpoint.
func (l *Layout) Checkpoint(id value.ID) string { return filepath.Join(l.Checkpoints(), id.String()) }

// CheckpointFor returns the folder that an attempt gets. A stage's task has one for each input, so that
// it never goes on from what it made of results that have since been replaced.
func (l *Layout) CheckpointFor(id value.ID, from int64) string {
	if from == 0 {
		return l.Checkpoint(id)
	}
	return filepath.Join(l.Checkpoint(id), fmt.Sprint("from-", from))
}

// CountCheckpoints returns how many hold anything.
func (l *Layout) CountCheckpoints() (n int64) {
	for id := range tasksIn(l.Checkpoints()) {
		entries, _ := os.ReadDir(l.Checkpoint(id))
		if len(entries) == 1 && entries[0].IsDir() && strings.HasPrefix(entries[0].Name(), "from-") {
			entries, _ = os.ReadDir(filepath.Join(l.Checkpoint(id), entries[0].Name()))
		}
		if len(entries) > 0 {
			n++
		}
	}
	return n
}

// Digest returns a number that changes with the names and the content of a folder's files.
func Digest(root string) uint64 {
	return hashFiles(root, func(hash io.Writer, path string, _ fs.FileInfo) {
		if f, err := os.Open(path); err == nil {
			_, _ = io.Copy(hash, f)
			_ = f.Close()
		}
	})
}

// Stamp is Digest by the files' sizes and times, for folders that are too large to read.
func Stamp(root string) uint64 {
	return hashFiles(root, func(hash io.Writer, _ string, info fs.FileInfo) {
		fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
	})
}

// hashFiles takes what it cannot read for missing.
func hashFiles(root string, add func(hash io.Writer, path string, info fs.FileInfo)) uint64 {
	hash := xxh3.New()
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			fmt.Fprintln(hash, path)
		}
		if err == nil && info.Mode().IsRegular() {
			add(hash, path, info)
		}
		return nil
	})
	return hash.Sum64()
}
