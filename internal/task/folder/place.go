package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// marker is a file that names the task and the campaign of a folder whose path does not.
const marker = ".farmrun-task"

// ErrForeign says that something which the campaign has not made is where a task's folder belongs.
var ErrForeign = errors.New("this campaign did not make it")

// Keep leaves a successful attempt's folder to the master, in a state in which it can be moved.
func (l *Layout) Keep(rank int, id value.ID) error {
	path := l.Unpublished(rank, id)
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		err = errors.New("it is no longer a folder")
	}
	if err == nil && info.Mode()&0o200 == 0 {
		err = os.Chmod(path, info.Mode()|0o200)
	}
	if err == nil && l.OutRoot != "" {
		err = os.WriteFile(filepath.Join(path, marker), []byte(id.String()+" "+l.Campaign+"\n"), 0o666)
	}
	if err == nil {
		err = syncTree(path)
	}
	if err != nil {
		return fmt.Errorf("cannot keep {_out}: %w", err)
	}
	return nil
}

// Occupant returns the task whose folder is at a place of the config's pattern. It is zero if the
// place is free, or an empty folder.
func (l *Layout) Occupant(place string) (id value.ID, err error) {
	path := l.Path(place)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return id, nil
	} else if err != nil {
		return id, err
	}
	text, _ := os.ReadFile(filepath.Join(path, marker))
	if id, ok := value.ParseID(strings.TrimSuffix(string(text), " "+l.Campaign+"\n")); ok && info.IsDir() {
		return id, nil
	}
	if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 || !info.IsDir() {
		return id, fmt.Errorf("%s is in the way: %w", place, ErrForeign)
	}
	return id, nil
}

// Holds reports whether a task has put a file at this path. The user's own may lie beside those, in OutRoot.
func (l *Layout) Holds(path string) bool {
	in := func(dir string) bool { return strings.HasPrefix(path, dir+"/") }
	if in(l.CheckpointRoot()) || in(l.Failures()) {
		return true
	}
	for path = filepath.Dir(path); in(l.Root()); path = filepath.Dir(path) {
		if _, err := os.Lstat(filepath.Join(path, marker)); err == nil || l.OutRoot == "" {
			return true
		}
	}
	return false
}

// Publish moves an attempt's folder to its lasting place. What is there has lost its result, to a
// kill or to forget. It is renamed before it is removed, so that no half-removed folder is in view.
func (l *Layout) Publish(rank int, id value.ID, place string) error {
	if l.OutRoot != "" {
		if _, err := l.Occupant(place); err != nil {
			return fmt.Errorf("cannot keep a task's folder: %w; move it away", err)
		}
	}
	from, to := l.Unpublished(rank, id), l.Path(place)
	_, err := os.Lstat(from)
	if err == nil {
		earlier := from + "-earlier"
		_ = os.Rename(to, earlier) // mostly there is none
		err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.Rename(from, to))
		_ = Remove(earlier) // RemoveUnfinished tries again
	}
	if err != nil {
		return fmt.Errorf("cannot keep the {_out} that rank %d wrote: %w; every host must see the same config's folder, with room in it", rank, err)
	}
	return nil
}
