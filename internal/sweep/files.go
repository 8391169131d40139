package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/value"
)

func (s *Sweep) addCommands() error {
	if s.cfg.Commands == "" || s.cfg.Stages != nil { // it is then their default
		return nil
	}
	p := config.Param{Name: "command", Place: s.cfg.Place("commands"), Path: s.cfg.Commands}
	column, err := s.addColumn(p.Name, value.Text, p.Place)
	if err != nil {
		return err
	}
	return s.addFile(p, column, eachCommand)
}

type visitor = func(line int, text []byte) error

// addFile reads the file twice, first to learn how much memory its index needs.
func (s *Sweep) addFile(p config.Param, column int, each func(*file.Text, visitor) error) error {
	f, err := file.OpenText(s.source(p.Path), file.TextOptions{Name: s.cfg.Show(p.Path), Encoding: s.cfg.Encoding})
	if err != nil {
		return fmt.Errorf("%s: %w", p.Place, err)
	}
	defer func() { _ = f.Close() }()
	var count int64
	if err := each(f, func(int, []byte) error { count++; return nil }); err != nil {
		return err
	}
	if count == 0 {
		return fmt.Errorf("%s: %s has no line that gives a task; fill it, or name another file", p.Place, f.Name)
	}
	r := s.newRows(f.Name, column, 1, count)
	if err := each(f, s.textAdder(r, column)); err != nil {
		return err
	}
	return errors.Join(f.Unchanged(), r.finish())
}

// textAdder returns the function that adds a row of one text, in its column's type.
func (s *Sweep) textAdder(r *rows, column int) visitor {
	c := &s.columns[column]
	if c.Type == value.Unknown {
		c.Type = value.Text
	}
	var cell, converted []byte
	name, to := c.Name, c.Type
	return func(line int, text []byte) (err error) {
		cell = value.AppendTextBytes(cell[:0], text)
		if to == value.JSON {
			converted = literal.AppendJSON(converted[:0], text)
		} else {
			converted, err = literal.Convert(converted[:0], cell, to)
		}
		if err != nil {
			return fmt.Errorf("%s: parameter %q: %w", r.place(line), name, err)
		}
		return r.append(line, converted)
	}
}

func eachLine(f *file.Text, visit visitor) error {
	for lines := f.Lines(); ; {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		line = file.Trim(line)
		if err == nil && len(line) > 0 {
			err = visit(lines.Number, line)
		}
		if err != nil {
			return err
		}
	}
}

// eachCommand leaves comments out, and joins a line that ends in a backslash to the next, as a shell does.
func eachCommand(f *file.Text, visit visitor) error {
	var command []byte
	for lines, first := f.Lines(), 1; ; {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) && len(command) > 0 {
			return fmt.Errorf("%s:%d: the last command ends in a backslash; finish it, or remove that", f.Name, first)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(command) == 0 {
			first = lines.Number
			if bytes.HasPrefix(file.Trim(line), []byte("#")) {
				if err := checkComment(string(line)); err != nil {
					return fmt.Errorf("%s:%d: %w", f.Name, first, err)
				}
				continue
			}
		}
		command = append(command, line...)
		if len(command) > file.MaxLine {
			return fmt.Errorf("%s:%d: the command is longer than the limit of 1 MiB; put it in a script", f.Name, first)
		}
		if endsInEscape(line) {
			command = command[:len(command)-1]
			continue
		}
		if text := file.Trim(command); endsInEscape(text) {
			return fmt.Errorf("%s:%d: a space follows the backslash that ends this line; remove the space, or put it in quotes", f.Name, lines.Number)
		} else if len(text) > 0 {
			if err := visit(first, text); err != nil {
				return err
			}
		}
		command = command[:0]
	}
}

func endsInEscape(line []byte) bool { return (len(line)-len(bytes.TrimRight(line, `\`)))%2 == 1 }

func (s *Sweep) addGlob(p config.Param, column int) error {
	matches, err := s.matches(p.Path)
	if err != nil {
		return fmt.Errorf("%s: parameter %q: %w", p.Place, p.Name, err)
	}
	r := s.newRows(p.Place, column, 1, int64(len(matches)))
	add := s.textAdder(r, column)
	for _, match := range matches {
		if err := add(0, []byte(match)); err != nil {
			return err
		}
	}
	return r.finish()
}

// glob returns the files that match, or the folders if the pattern ends in a slash.
func glob(dir, pattern string) ([]string, error) {
	folders := strings.HasSuffix(pattern, "/")
	base, rest := doublestar.SplitPattern(path.Clean(pattern))
	if !doublestar.ValidatePattern(rest) {
		return nil, fmt.Errorf("%q is not a valid pattern; close each [ and {, or put a backslash before it", pattern)
	}
	root := base
	if !path.IsAbs(base) {
		root = filepath.Join(dir, base)
	}
	// A folder that cannot be read must not silently shrink the sweep.
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden()}
	if strings.Contains(rest, "**") {
		options = append(options, doublestar.WithNoFollow()) // links may form a loop
	}
	var matches []string
	others := 0
	err := doublestar.GlobWalk(rawDirFS(root), rest, func(name string, entry fs.DirEntry) error {
		isFolder := entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err := os.Stat(filepath.Join(root, name))
			isFolder = err == nil && info.IsDir()
		}
		if isFolder == folders {
			matches = append(matches, path.Join(base, name))
		} else {
			others++
		}
		return nil
	}, options...)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot list %q: %w", pattern, err)
	case len(matches) == 0 && others > 0 && !folders:
		return nil, fmt.Errorf("%q matches only folders; to take those, end it with a slash", pattern)
	case len(matches) == 0:
		return nil, fmt.Errorf("nothing matches %q; patterns start from the config's folder, %s", pattern, dir)
	}
	slices.Sort(matches)
	return slices.Compact(matches), nil
}

// rawDirFS is a folder as os.DirFS gives it, except that names need not be UTF-8.
type rawDirFS string

func (root rawDirFS) Open(name string) (fs.File, error) { return os.Open(root.join(name)) }

func (root rawDirFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(root.join(name)) }

func (root rawDirFS) join(name string) string { return filepath.Join(string(root), name) }
