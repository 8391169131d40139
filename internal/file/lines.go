package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"
)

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
