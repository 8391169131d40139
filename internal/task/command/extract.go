package command

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

const (
	// longestMatch is how much of one part of a stream is searched again with the next.
	longestMatch = 64 << 10
	searchBytes  = 1 << 20
)

// An Extract makes a column of a pattern's last match in a file of the task's folder, or else in stdout.
type Extract struct{ Column, File, Pattern string }

// A search finds the last match of some patterns in what is written to it, in bounded memory.
type search struct {
	patterns []*regexp.Regexp
	last     [][]byte // the first group of each, or nil
	window   []byte
}

func (s *search) Write(b []byte) (int, error) {
	s.window = append(s.window, b...)
	if len(s.window) < searchBytes {
		return len(b), nil
	}
	// Both cuts are at the end of a line, where there is one near.
	end := len(s.window) - longestMatch
	end += cmp.Or(bytes.LastIndexByte(s.window[end:], '\n')+1, longestMatch)
	s.find(s.window[:end])
	keep := end - 2*longestMatch
	keep += bytes.IndexByte(s.window[keep:keep+longestMatch], '\n') + 1
	s.window = s.window[:copy(s.window, s.window[keep:])]
	return len(b), nil
}

func (s *search) find(text []byte) {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	for i, pattern := range s.patterns {
		if len(text) > longestMatch && !bytes.Contains(text, lineStart(pattern)) {
			continue
		}
		if matches := pattern.FindAllSubmatch(text, -1); len(matches) > 0 {
			groups := matches[len(matches)-1]
			s.last[i] = append([]byte{}, groups[1]...)
		}
	}
}

// lineStart returns text that each match of a pattern with a leading ^ begins with. Package regexp
// skips to such text only where there is no ^, and is otherwise far slower.
func lineStart(pattern *regexp.Regexp) []byte {
	rest, anchored := strings.CutPrefix(pattern.String(), "(?m)^")
	loose, err := regexp.Compile("(?m)(?:)" + rest)
	if !anchored || err != nil {
		return nil
	}
	prefix, _ := loose.LiteralPrefix()
	return []byte(prefix)
}

// An extraction is the searches of one attempt, by file. That of stdout has no name.
type extraction map[string]*search

func (c *Command) newExtraction() extraction {
	if len(c.patterns) == 0 {
		return nil
	}
	x := extraction{}
	for i, e := range c.spec.Extract {
		s := cmp.Or(x[e.File], new(search))
		s.patterns, s.last = append(s.patterns, c.patterns[i]), append(s.last, nil)
		x[e.File] = s
	}
	return x
}

// values searches the files, and returns a value for each extract.
func (x extraction) values(extracts []Extract, dir string) (values []value.Value, err error) {
	for name, s := range x {
		if name != "" {
			if err := searchFile(s, filepath.Join(dir, name)); err != nil {
				return nil, fmt.Errorf("extract: cannot read %s in the task's folder: %w", name, err)
			}
		}
		s.find(s.window)
	}
	for _, e := range extracts {
		s := x[e.File]
		if s.last[0] == nil {
			return nil, fmt.Errorf("extract: nothing in %s matches '%s', the pattern of %s", cmp.Or(e.File, "stdout"), e.Pattern, e.Column)
		}
		values, s.last = append(values, extracted(string(bytes.TrimSpace(s.last[0])))), s.last[1:]
	}
	return values, nil
}

func searchFile(s *search, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err.(*os.PathError).Err //nolint:errorlint // as Open documents; its path is a passing one
	}
	defer f.Close()
	_, err = io.Copy(s, f)
	return err
}

// float matches a number as C and Fortran print it. Fortran leaves out the letter before an exponent of three digits.
var float = regexp.MustCompile(`^(?i:([-+]?(?:\d+\.\d*|\.\d+))(?:[edq]([-+]?\d+)|([-+]\d{3}))?|([-+]?\d+)[edq]([-+]?\d+)|([-+]?(?:inf|infinity))|[-+]?(nan))$`)

func extracted(text string) value.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value.AppendInt(nil, n)
	}
	if m := float.FindStringSubmatch(text); m != nil {
		number := strings.TrimSuffix(m[1]+m[4]+"e"+m[2]+m[3]+m[5], "e")
		if f, err := strconv.ParseFloat(cmp.Or(m[6], m[7], number), 64); err == nil {
			return value.AppendFloat(nil, f)
		}
	}
	return value.AppendText(nil, text)
}
