package folder

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

const (
	// mostFailed is how many tasks have their failed attempt's folder kept.
	mostFailed = 100
	// mostRescued is how many bytes of a failed attempt's scratch folder are copied there.
	mostRescued = 64 << 20
)

// Failures returns the folder with those of failed attempts, each named after its task.
func (l *Layout) Failures() string { return l.beside("", "failed") }

// KeepFailed puts a failed attempt's folder in the place of the task's earlier one, and returns that
// place as Column has it. It returns "", and removes the folder, if that is empty or too many are kept.
func (l *Layout) KeepFailed(rank int, id value.ID) (place string) {
	from, to := l.Unpublished(rank, id), filepath.Join(l.Failures(), id.String())
	_ = Remove(to) // the rename fails if it stays
	files, _ := os.ReadDir(from)
	if len(files) == 0 || len(tasksIn(l.Failures())) >= mostFailed || os.MkdirAll(l.Failures(), 0o777) != nil || os.Rename(from, to) != nil {
		_ = Remove(from) // RemoveUnfinished tries again
		return ""
	}
	return strings.TrimPrefix(to, l.Dir+"/")
}

// Rescue copies what fits of a scratch folder's files and links.
func Rescue(scratch, to string) {
	room := int64(mostRescued)
	_ = filepath.Walk(scratch, func(path string, info fs.FileInfo, err error) error {
		target := to + strings.TrimPrefix(path, scratch)
		if err != nil || os.MkdirAll(filepath.Dir(target), 0o777) != nil {
			return nil
		}
		if link, err := os.Readlink(path); err == nil {
			_ = os.Symlink(link, target)
		} else if info.Mode().IsRegular() && info.Size() <= room {
			room -= info.Size()
			copyFile(path, target, info.Mode())
		}
		return nil
	})
}

func copyFile(from, to string, mode fs.FileMode) {
	in, err := os.Open(from)
	if err != nil {
		return
	}
	defer in.Close()
	if out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil {
		_, _ = io.Copy(out, in)
		_ = out.Close()
	}
}

// Leftovers returns the tasks that have a checkpoint, or the folder of a failed attempt.
func (l *Layout) Leftovers() map[value.ID]bool { return tasksIn(l.Checkpoints(), l.Failures()) }

// RemoveLeftovers removes both of one task.
func (l *Layout) RemoveLeftovers(id value.ID) error {
	return Remove(l.Checkpoint(id), filepath.Join(l.Failures(), id.String()))
}

func tasksIn(dirs ...string) map[value.ID]bool {
	ids := map[value.ID]bool{}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // mostly there is none
		for _, entry := range entries {
			if id, ok := value.ParseID(entry.Name()); ok {
				ids[id] = true
			}
		}
	}
	return ids
}
