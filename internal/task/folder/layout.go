// Package folder is where tasks keep files.
//
// Only the master knows which attempt's result counts, since a rank that was given up may go on
// working. So an attempt leaves its folder unpublished, and the master moves it to its lasting
// place just before it stores the result.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

// Column is the result's column that names its folder, from the config's.
const Column = "_out"

// A Layout places the folders of one run's tasks.
type Layout struct {
	Dir, Campaign string // the config's folder, and the campaign's name
	OutRoot       string // the fixed part of the config's `out`, if it has one
	Trial         bool   // they are for `farmrun try`, apart from all others
	Token         string // stands for the run
	CheckpointKey string // stands for all that a checkpoint is good for, beyond its task
}

// Root returns the folder that holds the files of all of the campaign's tasks.
func (l *Layout) Root() string {
	if l.Trial {
		return filepath.Join(l.Dir, ".farm", file.SafeName(l.Campaign)+".try")
	}
	return cmp.Or(l.OutRoot, filepath.Join(l.Dir, file.SafeName(l.Campaign)+".out"))
}

// beside returns a folder beside the finished ones, since a rename is atomic only within a file
// system. Other campaigns may have the same OutRoot.
func (l *Layout) beside(prefix, name string) string {
	if l.OutRoot != "" && !l.Trial {
		prefix += file.SafeName(l.Campaign) + "."
	}
	return filepath.Join(l.Root(), prefix+name)
}

func (l *Layout) unfinished() string { return l.beside(".", "unfinished") }

// Path returns the absolute path of a place.
func (l *Layout) Path(place string) string {
	if filepath.IsAbs(place) {
		return place
	}
	return filepath.Join(l.Dir, place)
}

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
	if l.Trial {
		return l.Root() + "/", ""
	}
	return l.unfinished() + "/", fmt.Sprintf("-%d%s", rank, l.runSuffix())
}

// runSuffix ends the names of this run's unpublished folders.
func (l *Layout) runSuffix() string { return fmt.Sprintf("-%.12s", l.Token) }

// Residents returns the folder in which each resident process has one for its pipes.
// A campaign of the same name in another store has another.
func (l *Layout) Residents() string {
	return filepath.Join(l.Dir, ".farm", file.SafeName(l.Campaign)+".slots-"+l.CheckpointKey)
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

// RemoveUnfinished removes the files of all dead attempts. The campaign's owner calls it before its
// first attempt and after its last.
func (l *Layout) RemoveUnfinished() error {
	err := Remove(l.unfinished())
	l.RemoveEmpty()
	return err
}

// RemoveOwnUnfinished removes only the files of this run's attempts.
func (l *Layout) RemoveOwnUnfinished() (err error) {
	entries, _ := os.ReadDir(l.unfinished()) // mostly there is no such folder
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), l.runSuffix()) {
			err = errors.Join(err, Remove(filepath.Join(l.unfinished(), entry.Name())))
		}
	}
	_ = syscall.Rmdir(l.unfinished())
	l.RemoveEmpty()
	return err
}

// RemoveEmpty removes those of the campaign's folders that hold nothing.
func (l *Layout) RemoveEmpty() {
	for _, dir := range []string{l.Failures(), l.Checkpoints(), l.CheckpointRoot(), l.Root(), l.Residents(), filepath.Dir(l.Residents())} {
		if dir != l.OutRoot { // which may be the user's own
			_ = syscall.Rmdir(dir)
		}
	}
}
