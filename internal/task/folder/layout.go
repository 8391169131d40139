// Package folder is where tasks keep files.
//
// Only the master knows which attempt's result counts, since a rank that was given up may go on
// working. So an attempt leaves its folder unpublished, and the master moves it to its lasting
// place just before it stores the result.
package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// Column is the result's column that names its folder, from the config's.
const Column = "_out"

// unfinished lies beside the finished folders, since a rename is atomic only within a file system.
const unfinished = ".unfinished"

// A Layout places the folders of one run's tasks.
type Layout struct {
	Dir, Campaign string // the config's folder, and the campaign's name
	Token         string // stands for the run
	CheckpointKey string // stands for all that a checkpoint is good for, beyond its task
}

// Root returns the folder that holds the files of all of the campaign's tasks.
func (l *Layout) Root() string { return filepath.Join(l.Dir, file.SafeName(l.Campaign)+".out") }

// Place returns the lasting place of a task's folder, as Column has it.
func (l *Layout) Place(id value.ID) string {
	name := id.String()
	return filepath.Join(filepath.Base(l.Root()), name[:2], name)
}

// Unpublished returns the folder of an attempt. It is one attempt's alone, since a rank runs a task once at a time.
func (l *Layout) Unpublished(rank int, id value.ID) string {
	before, after := l.AroundUnpublished(rank)
	return before + id.String() + after
}

// AroundUnpublished returns what Unpublished has before and after the identity.
func (l *Layout) AroundUnpublished(rank int) (before, after string) {
	return filepath.Join(l.Root(), unfinished) + "/", fmt.Sprintf("-%d-%.12s", rank, l.Token)
}

// Residents returns the folder in which each resident process has one for its pipes.
func (l *Layout) Residents() string {
	return filepath.Join(l.Dir, ".farm", file.SafeName(l.Campaign)+".slots")
}

// PlaceIn returns what a result has in Column, or "". A list has it last.
func PlaceIn(result value.Value) (place string) {
	for key, item := range result.Entries() {
		if string(key) == Column {
			return item.String()
		}
	}
	for _, item := range result.Items() {
		place = item.String()
	}
	return place
}

// Publish moves an attempt's folder to its lasting place. What is there has lost its result, to a
// kill or to forget. It is renamed before it is removed, so that no half-removed folder is in view.
func (l *Layout) Publish(rank int, id value.ID, place string) error {
	from, to := l.Unpublished(rank, id), filepath.Join(l.Dir, place)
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

// RemoveUnfinished removes the files of all dead attempts. The campaign's owner calls it before its
// first attempt and after its last.
func (l *Layout) RemoveUnfinished() error {
	err := Remove(filepath.Join(l.Root(), unfinished))
	l.RemoveEmpty()
	return err
}

// RemoveEmpty removes those of the campaign's folders that hold nothing.
func (l *Layout) RemoveEmpty() {
	for _, dir := range []string{l.Root(), l.Residents(), filepath.Dir(l.Residents()), l.Checkpoints(), l.CheckpointRoot()} {
		_ = syscall.Rmdir(dir)
	}
}
