// Package config reads a campaign's config file, applies FARM_* variables and flags to it,
// and checks every setting, remembering where each one was written.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/file"
)

// A Shared is a file that is delivered to every host.
type Shared struct{ Name, Path string }

// Place says where a setting was written: "sweep.yaml:7", "--set timeout" or "FARM_STORE".
// The key may name an entry, as in "params.T". A setting that was not written is placed in the file.
func (c *Config) Place(key string) string {
	key, entry, _ := strings.Cut(key, ".")
	n := c.nodes[key]
	if n == nil {
		return c.place
	}
	if item := n.get(entry); item != nil {
		n = item
	}
	return n.where()
}

// Has reports whether a setting was written, and so is not its default.
func (c *Config) Has(key string) bool { return c.nodes[key] != nil }

// Show returns a path as messages give it: from the folder that the user named the config by.
func (c *Config) Show(path string) string {
	if rel, err := filepath.Rel(c.Dir, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join(folderOf(c.file), rel)
	}
	return path
}

// CheckFiles reports a program or shared file that is not there. Load leaves that to the
// commands that run tasks, so that results can be read after the inputs are gone.
func (c *Config) CheckFiles() error {
	var errs []error
	if c.Program != "" {
		if _, err := os.Stat(c.Program); err != nil {
			errs = append(errs, fmt.Errorf("%s: program: %w", c.Place("program"), file.Explain(c.Program, c.Show(c.Program), err)))
		}
	}
	for _, s := range c.Shared {
		info, err := os.Stat(s.Path)
		switch {
		case err != nil:
			err = file.Explain(s.Path, c.Show(s.Path), err)
		case !info.Mode().IsRegular():
			err = fmt.Errorf("%s is not a file; name each file, or pack them into one", c.Show(s.Path))
		default:
			continue
		}
		errs = append(errs, fmt.Errorf("%s: shared %q: %w", c.Place("shared."+s.Name), s.Name, err))
	}
	return errors.Join(errs...)
}

// resolve makes a path absolute, starting from dir or, after ~/, from the home folder.
func resolve(dir, path string) string {
	if path := expandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// ShowFolder gives a task's folder, as it is stored, as Show does.
func (c *Config) ShowFolder(folder string) string {
	if folder == "" || c.Path == "" {
		return folder
	}
	return c.Show(resolve(c.Dir, folder))
}

// ShowFolders applies ShowFolder to failures.
func (c *Config) ShowFolders(causes []event.Cause) {
	for i, cause := range causes {
		causes[i].Failure.Out = c.ShowFolder(cause.Failure.Out)
	}
}
