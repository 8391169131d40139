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
	in   *bufio.Reader
	long []byte
}

// Lines starts reading at the first line.
func (f *Text) Lines() *Lines { return &Lines{name: f.Name, in: f.Reader()} }

// Next returns the next line without its end, valid until the next call, or io.EOF.
func (l *Lines) Next() ([]byte, error) {
	l.Number++
	line, err := l.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		l.long = append(l.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) && len(l.long) <= MaxLine {
			line, err = l.in.ReadSlice('\n')
			l.long = append(l.long, line...)
		}
		line = l.long
	}
	if errors.Is(err, io.EOF) {
		if len(line) == 0 {
			return nil, io.EOF
		}
		err = nil
	}
	line = bytes.TrimSuffix(line, []byte("\n"))
	switch {
	case len(line) > MaxLine:
		return nil, fmt.Errorf("%s:%d: the line is longer than the limit of 1 MiB; put large data in a file and give its path", l.name, l.Number)
	case err != nil:
		return nil, fmt.Errorf("%s:%d: %w", l.name, l.Number, err)
	}
	return line, nil
}

// Trim removes the spaces around text, and the invisible characters that pasting leaves there.
func Trim(text []byte) []byte {
	if n := len(text); n == 0 || text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}
