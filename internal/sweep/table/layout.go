package table

import (
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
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
	header    int   // in rows; those before it are titles
	err       error // what ended the sample early

	decimalComma bool // table_decimal says so, and so one column of 1,5 is not two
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
	switch {
	case len(best.rows) == 0 && best.err != nil:
		return nil, best.err
	case len(best.rows) == 0:
		return nil, io.EOF
	case tied != nil && !t.prefers(best.delimiter, tied.delimiter):
		return nil, t.errorf(best.rows[best.header].line, "both %q and %q could separate the cells; set table_delimiter", best.delimiter, tied.delimiter)
	case best.width() == 1 && len(delimiters) > 1:
		if spaced := t.sample(' ', from); spaced.isRegular() {
			if row := spaced.rows[len(spaced.rows)-1]; row.numbers() < len(row.cells) {
				return nil, t.errorf(row.line, "this may be one column, or several separated by spaces; set table_delimiter to comma or to space")
			}
			best = spaced
		}
	}
	if t.options.Header != 0 {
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
	l := &layout{delimiter: delimiter, decimalComma: t.options.Decimal == ','}
	s, err := t.split(delimiter, from)
	for size := 0; err == nil && len(l.rows) < sampleRows && size < sampleBytes; {
		err = s.next()
		if err != nil {
			break
		}
		if used(s.cells) == 0 {
			if len(l.rows) > 0 {
				l.rows[len(l.rows)-1].gap = true
			}
			continue
		}
		row := sampleRow{line: s.line}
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
	if t.options.Header == 0 {
		l.header = l.findHeader()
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
	if row.isComment() && (strings.HasPrefix(row.cells[0], "# ") || len(row.cells) != len(names.cells)) {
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
	for _, row := range l.rows[l.header:] {
		if l.rows[l.header].fits(row) {
			score++
		} else if !row.isComment() {
			score--
		}
	}
	return score
}

// isRegular reports whether every row has the same several cells, some of them numbers.
func (l *layout) isRegular() bool {
	rows := l.rows[l.header:]
	return l.width() > 1 && l.err == nil && len(rows) > 1 &&
		!slices.ContainsFunc(rows[1:], func(r sampleRow) bool { return len(r.cells) != l.width() || r.numbers() == 0 })
}

// checkHeader refuses a header that may well be data, or a title.
func (t *Table) checkHeader(l *layout) error {
	header, below := l.rows[l.header], l.rows[l.header+1:]
	if header.numbers() == header.filled() {
		return t.errorf(header.line, "the first row holds numbers, not the columns' names; add a header, or if this is it set table_header: %d", header.line)
	}
	if len(below) < 2 {
		return nil
	}
	doubt := func(first, second sampleRow) error {
		return t.errorf(first.line, "this line may be the header, or a title above the header on line %d; set table_header to %d or %[1]d", second.line, first.line)
	}
	hasNumbers := slices.ContainsFunc(below, func(r sampleRow) bool { return r.numbers() > 0 })
	if l.header > 0 {
		title := l.rows[l.header-1]
		if !hasNumbers && !title.gap && !title.isComment() && len(title.cells) == 1 && !strings.Contains(title.cells[0], " ") {
			return doubt(title, header) // it may head one column of text with commas
		}
		if !hasNumbers && title.isComment() && title.filled() > 1 && title.filled() == header.filled() {
			return doubt(title, header)
		}
	}
	if below[0].numbers() > 0 || len(below[0].cells) != len(header.cells) {
		return nil
	}
	allNumbers := !slices.ContainsFunc(below[1:], func(r sampleRow) bool { return r.numbers() < len(r.cells) })
	if header.gap && !below[0].gap && (l.width() == 1 || hasNumbers) || allNumbers && l.width() == 1 && len(below) > 2 && strings.Contains(header.cells[0], " ") {
		return doubt(header, below[0])
	}
	return nil
}
