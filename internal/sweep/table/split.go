package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
)

// A splitter cuts lines into cells. Unlike encoding/csv it allows spaces around quoted cells,
// and bounds a row, so that a lost quote cannot swallow the file.
type splitter struct {
	t         *Table
	lines     *file.Lines
	delimiter byte

	line  int      // on which the last row starts
	cells [][]byte // of the last row, valid until the next
	text  []byte   // the cells, end to end

	quoted       int  // how many cells at the start of the last row are in quotes
	comment      bool // the last row starts with #
	skipComments bool

	wellQuoted *regexp.Regexp // made when it is first needed
}

// split returns a splitter whose first row starts on the given line.
func (t *Table) split(delimiter byte, from int) (*splitter, error) {
	s := &splitter{t: t, lines: t.file.Lines(), delimiter: delimiter}
	for s.lines.Number < from-1 {
		if _, err := s.lines.Next(); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return s, nil
}

// next reads a row, or returns io.EOF.
func (s *splitter) next() error {
	rest, err := s.lines.Next()
	for err == nil && s.skipComments && s.isComment(rest) {
		rest, err = s.lines.Next()
	}
	if err != nil {
		return err
	}
	s.line = s.lines.Number
	s.quoted = 0
	s.comment = s.isComment(rest)
	rest = s.doubleEscapedQuotes(rest)
	s.text, s.cells = s.text[:0], s.cells[:0]
	for more := true; more; {
		start := len(s.text)
		rest, err = s.cell(rest)
		if err != nil {
			return err
		}
		if s.delimiter == ' ' {
			rest = file.Trim(rest)
		}
		// Spreadsheets pad rows with any number of empty cells.
		if len(s.cells) <= config.MaxParams {
			s.cells = append(s.cells, s.text[start:])
		} else if len(s.text) > start {
			return s.t.tooWide(s.line)
		}
		more = len(rest) > 0
		if more && s.delimiter != ' ' {
			rest = rest[1:]
		}
	}
	return nil
}

// isComment reports whether a line starts with #, other than in a spreadsheet's #N/A and its kin.
func (s *splitter) isComment(line []byte) bool {
	line = bytes.TrimLeft(line, " ")
	if len(line) == 0 || line[0] != '#' {
		return false
	}
	first, rest := s.field(line)
	return len(rest) == 0 && bytes.HasPrefix(first, []byte("##")) || !isCellError(file.Trim(first))
}

// doubleEscapedQuotes turns the \" of R's write.table into CSV's "", in a line that makes sense only so.
func (s *splitter) doubleEscapedQuotes(line []byte) []byte {
	if !bytes.Contains(line, []byte(`\"`)) {
		return line
	}
	if s.wellQuoted == nil {
		delimiter := fmt.Sprintf(`\x%02x`, s.delimiter)
		cell := ` *("([^"]|"")*"|[^"` + delimiter + `]*) *`
		s.wellQuoted = regexp.MustCompile(`^` + cell + `(` + delimiter + cell + `)*$`)
	}
	if doubled := bytes.ReplaceAll(line, []byte(`\"`), []byte(`""`)); !s.wellQuoted.Match(line) && s.wellQuoted.Match(doubled) {
		return doubled
	}
	return line
}

// field splits line before its first delimiter.
func (s *splitter) field(line []byte) (field, rest []byte) {
	at := bytes.IndexByte(line, s.delimiter)
	if s.delimiter == ' ' {
		at = bytes.IndexAny(line, " \t")
	}
	if at < 0 {
		return line, nil
	}
	return line[:at], line[at:]
}

// cell adds the first cell of line to the text, and returns the rest, from its delimiter on.
func (s *splitter) cell(line []byte) (rest []byte, err error) {
	if s.delimiter == ' ' {
		line = file.Trim(line)
	}
	field, rest := s.field(line)
	field = file.Trim(field)
	if n := len(field); n > 2 && field[0] == '=' && field[1] == '"' && bytes.IndexByte(field[2:], '"') == n-3 {
		field = field[2 : n-1] // ="007" is how spreadsheets are told to keep the zeros
	}
	if len(field) == 0 || field[0] != '"' {
		s.text = append(s.text, field...)
		return rest, nil
	}
	start, opened := len(s.text), s.lines.Number
	after, err := s.readQuoted(line[bytes.IndexByte(line, '"')+1:])
	if err != nil {
		return nil, err
	}
	extra, after := s.field(after)
	if len(file.Trim(extra)) == 0 {
		if s.quoted == len(s.cells) {
			s.quoted++
		}
		return after, nil
	}
	if s.delimiter == '\t' && s.lines.Number == opened { // most writers of TSV never quote
		s.text = append(s.text[:start], field...)
		return rest, nil
	}
	return nil, s.t.errorf(opened, `the quoted cell that starts here is followed by %.20q; close its quotes, and write a quote inside it as ""`, extra)
}

// readQuoted reads to the closing quote, on this line or a later one, and returns what follows it.
func (s *splitter) readQuoted(line []byte) (rest []byte, err error) {
	for opened := s.lines.Number; ; {
		inside, after, closed := bytes.Cut(line, []byte(`"`))
		s.text = append(s.text, inside...)
		if len(s.text) > file.MaxLine {
			return nil, s.t.tooLong(s.line)
		}
		switch {
		case closed && bytes.HasPrefix(after, []byte(`"`)):
			s.text, line = append(s.text, '"'), after[1:]
		case closed:
			return after, nil
		default:
			s.text = append(s.text, '\n')
			line, err = s.lines.Next()
			if errors.Is(err, io.EOF) {
				return nil, s.t.errorf(opened, "a quote opens here and is never closed; close it")
			} else if err != nil {
				return nil, err
			}
		}
	}
}

// used returns the number of cells up to the last that is not empty.
func used[T string | []byte](cells []T) int {
	n := len(cells)
	for n > 0 && len(cells[n-1]) == 0 {
		n--
	}
	return n
}
