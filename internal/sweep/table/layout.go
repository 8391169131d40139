package table

import (
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/config"
)

// The layout is judged from the start of the file.
const (
	sampleRows  = 200
	sampleBytes = 4 << 20
	maxTitles   = 50
)

// A sampleRow is a row that is not empty, kept to judge the layout by.
type sampleRow struct {
	line  int
	cells []string
	gap   bool // an empty row follows

	quoted int // how many cells at its start are in quotes
}

func (r sampleRow) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}

func (r sampleRow) numbers() (n int) {
	for _, cell := range r.cells {
		if looksNumeric(cell) {
			n++
		}
	}
	return n
}

func (r sampleRow) isComment() bool { return strings.HasPrefix(r.cells[0], "#") }

// fits reports whether a row has the cells of this header, give or take empty ones at the end.
func (r sampleRow) fits(row sampleRow) bool {
	return len(row.cells) >= used(r.cells) && used(row.cells) <= len(r.cells)
}

// A layout is the start of the file, as one delimiter would read it.
type layout struct {
	delimiter byte
	rows      []sampleRow
	from      int   // the first line that was read
	header    int   // in rows; those before it are titles
	err       error // what ended the sample early

	decimalComma bool // table_decimal says so, and so one column of 1,5 is not two
	skipComments bool // table_comments says so
	named        int  // how many columns table_columns names
}

// findLayout settles the delimiter and the header. With no row at all it returns io.EOF.
func (t *Table) findLayout() (*layout, error) {
	delimiters, from := t.candidates()
	var best, tied *layout
	for _, delimiter := range []byte(delimiters) {
		l := t.sample(delimiter, from)
		if best == nil || l.score() > best.score() {
			best, tied = l, nil
		} else if l.score() == best.score() && l.width() > 1 {
			tied = l
		}
	}
	if best.width() <= 1 && best.err != nil && len(delimiters) > 1 {
		if spaced := t.sample(' ', from); spaced.isEven() || spaced.width() > 1 && spaced.rows[0].quoted > 1 { // "a" "b", as R writes it
			best, tied = spaced, nil
		}
	}
	switch {
	case len(best.rows) == 0 && best.err != nil:
		return nil, best.err
	case len(best.rows) == 0:
		return nil, io.EOF
	case tied != nil && !t.prefers(best.delimiter, tied.delimiter):
		return nil, t.errorf(best.rows[best.header].line, "both %q and %q could separate the cells; set table_delimiter", best.delimiter, tied.delimiter)
	case best.width() == 1 && len(t.options.Columns) > 1 && len(delimiters) > 1:
		best = t.sample(' ', from)
	case best.width() == 1 && t.options.Columns == nil && len(delimiters) > 1:
		if spaced := t.sample(' ', from); spaced.isRegular() {
			fromR := spaced.rows[spaced.header].cells[0] == "" && spaced.width() > 2
			if row := spaced.rows[len(spaced.rows)-1]; row.numbers() < len(row.cells) && !fromR {
				return nil, t.errorf(row.line, "this may be one column, or several separated by spaces; set table_delimiter to comma or to space")
			}
			best = spaced
		}
	}
	if t.options.Header != 0 || t.options.Columns != nil {
		return best, nil
	}
	return best, t.checkHeader(best)
}

// prefers reports whether the file's name or its decimal mark decides between two delimiters.
func (t *Table) prefers(first, second byte) bool {
	return first == '\t' && strings.EqualFold(filepath.Ext(t.options.Path), ".tsv") || second == t.options.Decimal
}

// candidates returns the delimiters to try and the first line to read, minding Excel's sep= line.
func (t *Table) candidates() (delimiters string, from int) {
	delimiters, from = "\t,;|", max(t.options.Header, 1)
	if t.options.Decimal == ',' {
		delimiters = "\t;|,"
	}
	first, _ := t.file.Lines().Next() // sampling meets the same error
	if named, ok := strings.CutPrefix(strings.ToLower(strings.Trim(string(first), `" `)), "sep="); ok && len(named) == 1 {
		delimiters, from = named, max(from, 2)
	}
	if t.options.Delimiter != 0 {
		delimiters = string([]byte{t.options.Delimiter})
	}
	return delimiters, from
}

func (t *Table) sample(delimiter byte, from int) *layout {
	l := &layout{delimiter: delimiter, from: from, named: len(t.options.Columns), decimalComma: t.options.Decimal == ',', skipComments: t.options.Comments == config.CommentsSkipped}
	s, err := t.split(delimiter, from)
	for size := 0; err == nil && len(l.rows) < sampleRows && size < sampleBytes; {
		err = s.next()
		if err != nil {
			break
		}
		s.skipComments = s.skipComments || l.skipComments && !s.comment // the header may start with # too
		if used(s.cells) == 0 {
			if len(l.rows) > 0 {
				l.rows[len(l.rows)-1].gap = true
			}
			continue
		}
		row := sampleRow{line: s.line, quoted: s.quoted}
		for _, cell := range s.cells {
			row.cells = append(row.cells, string(cell))
		}
		if delimiter == ' ' && row.cells[0] == "#" && len(row.cells) > 1 {
			row.cells = row.cells[1:] // the mark of a comment is no column
			row.cells[0] = "# " + row.cells[0]
		}
		l.rows = append(l.rows, row)
		size += len(s.text)
	}
	if !errors.Is(err, io.EOF) {
		l.err = err
	}
	first := slices.IndexFunc(l.rows, func(r sampleRow) bool { return !r.isComment() })
	if t.options.Header != 0 {
		first = min(0, len(l.rows)-1)
	}
	switch {
	case t.options.Columns != nil && t.options.Header == 0:
		l.header = max(first, 0) // a row of data shows the delimiter as well
	case first >= 0 && l.hasRowNames(first):
		l.header = first
		l.rows[first].cells = slices.Insert(l.rows[first].cells, 0, "")
	case t.options.Header == 0:
		l.header = l.findHeader()
		if l.header < first && !l.rows[l.header].fits(l.rows[first]) {
			l.header = first // the comment does not name these columns
		}
		if l.header > 0 {
			above := l.rows[l.header-1]
			if above.isComment() && above.filled() == l.width() && l.width() > 1 && l.likeData() != "" {
				l.header-- // as NumPy writes a header
			}
		}
	}
	return l
}

// findHeader returns the first row that is not a title. A row is taken for a title only when
// a row below it makes a better header, so that a ragged table is not mistaken for a titled one.
func (l *layout) findHeader() int {
	for at := 1; at < min(len(l.rows), maxTitles); at++ {
		header := l.rows[at]
		if header.numbers() > 0 && !header.isComment() && header.numbers()*2 >= header.filled() {
			continue
		}
		if at+1 < len(l.rows) && header.fits(l.rows[at+1]) && l.titlesOnly(at) && !l.isTitle(at, at+1) {
			return at
		}
	}
	return 0
}

func (l *layout) titlesOnly(header int) bool {
	for i := range header {
		if !l.isTitle(i, header) {
			return false
		}
	}
	return true
}

// isTitle reports whether row i would be a title, were the given row the header.
func (l *layout) isTitle(i, header int) bool {
	row, names := l.rows[i], l.rows[header]
	if names.numbers()*2 >= names.filled() && !names.isComment() {
		return false
	}
	if row.isComment() && (l.skipComments && names.numbers() == 0 || strings.HasPrefix(row.cells[0], "# ") || len(row.cells) != len(names.cells)) {
		return true
	}
	apart := slices.ContainsFunc(l.rows[i:header], func(r sampleRow) bool { return r.gap })
	return row.filled() < names.filled() && (used(row.cells) == 1 || apart || i > 0 && l.isTitle(0, header))
}

func (l *layout) width() int {
	if len(l.rows) == 0 {
		return 0
	}
	return len(l.rows[l.header].cells)
}

// score is how well the delimiter explains the sample. One that splits nothing scores lowest.
func (l *layout) score() int {
	if l.width() <= 1 {
		switch {
		case l.width() == 0 && l.err != nil:
			return math.MinInt + 2 // its error is the one to show
		case l.delimiter == ',' && !l.decimalComma:
			return math.MinInt + 1
		}
		return math.MinInt
	}
	score := 0
	if l.width() == l.named {
		score++
	}
	for _, row := range l.rows[l.header:] {
		if l.rows[l.header].fits(row) {
			score++
		} else if !row.isComment() {
			score--
		}
	}
	return score
}

// isEven reports whether every row has the same several cells.
func (l *layout) isEven() bool {
	return l.width() > 1 && l.err == nil &&
		!slices.ContainsFunc(l.rows[l.header+1:], func(r sampleRow) bool { return len(r.cells) != l.width() && !r.isComment() })
}

// isRegular reports whether the layout is even, and every row has a number.
func (l *layout) isRegular() bool {
	return l.isEven() && len(l.rows) > l.header+1 &&
		!slices.ContainsFunc(l.rows[l.header+1:], func(r sampleRow) bool { return r.numbers() == 0 && !r.isComment() })
}
