// Package file reads text files as people save them, makes safe names, and replaces a file so
// that a reader, or a crash, finds all of it or none. It also reads the files of /proc.
package file

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/farmrun/farmrun/internal/event"
)

// A Text is an open text file that can be read several times.
type Text struct {
	Name string // for messages

	file     *os.File
	opened   fs.FileInfo
	encoding encoding.Encoding // unless a byte-order mark says otherwise
}

// TextOptions say how to open a file.
type TextOptions struct {
	Name     string // what messages call the file; its path by default
	Encoding string // one of Encodings, or "" for UTF-8; a byte-order mark overrules it
	Binary   bool   // the file need not be text, and is read with Raw
	MaxSize  int64  // in bytes; 0 for no limit
}

// OpenText opens a regular file and checks that it is text.
func OpenText(path string, o TextOptions) (*Text, error) {
	f := &Text{Name: cmp.Or(o.Name, path), encoding: encodings[cmp.Or(o.Encoding, "utf-8")]}
	info, err := os.Stat(path) // before opening, which would block on a pipe
	switch {
	case err != nil:
		return nil, Explain(path, f.Name, err)
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder, not a file", f.Name)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, which a later run could not read again; save it as a file", f.Name)
	case o.MaxSize > 0 && info.Size() > o.MaxSize:
		return nil, fmt.Errorf("%s: %w of %d MiB", f.Name, ErrTooLarge, o.MaxSize>>20)
	}
	f.file, err = os.Open(path)
	if err != nil {
		return nil, Explain(path, f.Name, err)
	}
	f.opened, err = f.file.Stat()
	if err == nil && !o.Binary {
		err = f.checkIsText()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// ErrTooLarge says that a file is past TextOptions.MaxSize.
var ErrTooLarge = errors.New("the file is larger than the limit")

// Explain words the error from opening path, with a similar name nearby if it does not exist.
func Explain(path, name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	hint := event.DidYouMean(filepath.Base(path), neighbours(path))
	if strings.Contains(path, `\`) {
		hint = "; write paths with / between folders"
	}
	return fmt.Errorf("cannot read %s: %w%s", name, fs.ErrNotExist, hint)
}

func neighbours(path string) []string {
	dir, err := os.Open(filepath.Dir(path) + "/.") // the dot fails at once on what is no folder
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(2000) // a hint is not worth listing a huge folder
	return names
}

// Close releases the file.
func (f *Text) Close() error { return f.file.Close() }

// Unchanged returns an error if the file has been written to since it was opened.
func (f *Text) Unchanged() error {
	now, err := f.file.Stat()
	if err != nil {
		return err
	}
	if now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime()) {
		return fmt.Errorf("%s changed while it was being read; run again when it is complete", f.Name)
	}
	return nil
}

// Raw reads the file's bytes as they are.
func (f *Text) Raw() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.opened.Size()) }

// lineEnds turns CRLF, CR, and the CRCRLF of a file converted twice into LF. It drops the
// byte-order marks that start lines (joined files have several) and DOS's final Ctrl-Z.
type lineEnds struct{ inLine bool }

func (l *lineEnds) Reset() { l.inLine = false }

func (l *lineEnds) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for nSrc < len(src) {
		if nDst == len(dst) {
			return nDst, nSrc, transform.ErrShortDst
		}
		c, size := src[nSrc], 1
		if c == '\r' || c == 0x1a || c == 0xef && !l.inLine {
			ahead := string(src[nSrc:min(nSrc+3, len(src))])
			switch {
			case len(ahead) < 3 && !atEOF:
				return nDst, nSrc, transform.ErrShortSrc
			case ahead == "\ufeff", ahead == "\x1a":
				nSrc += len(ahead)
				continue
			case ahead == "\r\r\n":
				c, size = '\n', 3
			case strings.HasPrefix(ahead, "\r\n"):
				c, size = '\n', 2
			case c == '\r':
				c = '\n'
			}
		}
		dst[nDst], l.inLine = c, c != '\n'
		nDst, nSrc = nDst+1, nSrc+size
	}
	return nDst, nSrc, nil
}

// MaxLine is the most bytes in a line, or in a table's row.
const MaxLine = 1 << 20

// Lines reads a file line by line.
type Lines struct {
	Number int // of the last line read, from 1

	name string
	in   *bufio.Scanner
}

// Lines starts reading at the first line.
func (f *Text) Lines() *Lines {
	in := bufio.NewScanner(f.Reader())
	in.Buffer(nil, MaxLine+len("\n"))
	return &Lines{name: f.Name, in: in}
}

// Next returns the next line without its end, valid until the next call, or io.EOF.
func (l *Lines) Next() ([]byte, error) {
	l.Number++
	found := l.in.Scan()
	switch err := l.in.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s:%d: the line is longer than the limit of 1 MiB; put large data in a file and give its path", l.name, l.Number)
	case err != nil:
		return nil, fmt.Errorf("%s:%d: %w", l.name, l.Number, err)
	case !found:
		return nil, io.EOF
	}
	return l.in.Bytes(), nil
}

// Trim removes the spaces around text, and the invisible characters that pasting leaves there.
func Trim(text []byte) []byte {
	return bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}
