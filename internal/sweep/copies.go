package sweep

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
)

// inputs lists the files that a config's sweep reads, and its patterns.
func inputs(cfg *config.Config) (files, patterns []string) {
	for _, stage := range cfg.Stages {
		f, p := inputs(stage)
		files, patterns = append(files, f...), append(patterns, p...)
	}
	for _, path := range []string{cfg.Table.Path, cfg.Commands} {
		if path != "" {
			files = append(files, path)
		}
	}
	for _, p := range cfg.Params {
		switch p.Kind {
		case config.Lines:
			files = append(files, p.Path)
		case config.Glob:
			patterns = append(patterns, p.Path)
		}
	}
	return files, patterns
}

// ReadsFiles reports whether the config's sweep depends on anything outside the config.
func ReadsFiles(cfg *config.Config) bool {
	files, patterns := inputs(cfg)
	return len(files)+len(patterns) > 0
}

// Copy saves the files of the config's sweep, and what its patterns match, in dir. With dir as
// its SweepCopies, the config then gives the same sweep whatever becomes of the originals.
func Copy(cfg *config.Config, dir string) error {
	files, patterns := inputs(cfg)
	for _, path := range files {
		if err := copyFile(path, filepath.Join(dir, fileCopyName(path))); err != nil {
			return err
		}
	}
	for _, pattern := range patterns {
		matches, err := glob(cfg.Dir, pattern)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, globCopyName(pattern)), []byte(strings.Join(matches, "\x00")), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// fileCopyName keeps the extension, which can tell a table's format.
func fileCopyName(path string) string {
	return fmt.Sprintf("file-%x%s", xxh3.HashString128(path).Bytes(), filepath.Ext(path))
}

func globCopyName(pattern string) string {
	return fmt.Sprintf("glob-%x", xxh3.HashString128(pattern).Bytes())
}

func copyFile(from, to string) error {
	text, err := file.OpenText(from, file.TextOptions{Binary: true})
	if err != nil {
		return err
	}
	defer func() { _ = text.Close() }()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, text.Raw())
	return errors.Join(err, out.Close(), text.Unchanged())
}

// hasCopies is false also on a host that has a folder of its own in the place of the config's.
func (s *Sweep) hasCopies() bool {
	_, err := os.Stat(s.cfg.Top().SweepCopies)
	return err == nil
}

// source returns where to read a file that the config names.
func (s *Sweep) source(path string) string {
	if !s.hasCopies() {
		return path
	}
	return filepath.Join(s.cfg.Top().SweepCopies, fileCopyName(path))
}

func (s *Sweep) matches(pattern string) ([]string, error) {
	if !s.hasCopies() {
		return glob(s.cfg.Dir, pattern)
	}
	list, err := os.ReadFile(filepath.Join(s.cfg.Top().SweepCopies, globCopyName(pattern)))
	return strings.Split(string(list), "\x00"), err
}
