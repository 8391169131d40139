package table

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/farmrun/farmrun/internal/config/literal"
)

// rowNames is the column that gets the names which R and pandas write before each row.
const rowNames = "row_name"

// exported are the columns that farmrun adds to an export. No parameter's name may start with _,
// so they are read without it.
var exported = strings.Fields("_out _id _seq _position _replicate _run _rank _attempts _started _seconds _memory _cpu_seconds _kind _error _stderr _stdout _host _table")

// parameterName returns the name that a column has as a parameter.
func parameterName(column string) string {
	if slices.Contains(exported, column) {
		return column[1:]
	}
	return column
}

// hasRowNames reports whether the rows are as R's write.table gives them: each starts with a
// name of its own, for which the header has no cell. A ragged table must not pass for that,
// so the names must be quoted as R quotes them, or count from 1, or stand where a stray delimiter
// is unlikely.
func (l *layout) hasRowNames(at int) bool {
	header, rows := l.rows[at], l.rows[at+1:]
	width := len(header.cells)
	quoted, counted, digits, full := header.quoted == width, true, true, false
	seen := map[string]bool{"": true}
	for i, row := range rows {
		name := row.cells[0]
		if len(row.cells) != width+1 || seen[name] {
			return false
		}
		seen[name] = true
		quoted = quoted && row.quoted > 0
		counted = counted && name == strconv.Itoa(i+1)
		digits = digits && isDigits(name)
		full = full || used(row.cells) > width
	}
	switch {
	case !full || used(header.cells) < width || header.gap:
		return false
	case quoted: // one name may be a title
		return width > 1 || digits || l.delimiter == ' '
	case l.delimiter == ',' || len(rows) == 1: // 1,5 and 2,5 may be numbers
		return false
	case counted:
		return true
	case l.delimiter == '\t':
		return width > 1 && (rows[0].numbers() > 0 || rows[1].numbers() == 0) // or else the first row is the header
	}
	return l.delimiter == ' ' && width > 1 && digits && rows[0].numbers() > 1
}

// likeData returns a cell of the header that is of a kind with the cells below it. It returns
// "" if there is none, or if a word above numbers shows that the row is a header.
func (l *layout) likeData() (cell string) {
	header := l.rows[l.header]
	for at, name := range header.cells {
		var below []string
		for _, row := range l.rows[l.header+1:] {
			repeats := len(row.cells) > 1 && slices.Equal(row.cells, header.cells)
			if at < len(row.cells) && !isBlank(row.cells[at]) && !row.isComment() && !repeats {
				below = append(below, row.cells[at])
			}
		}
		if isBlank(name) || len(below) == 0 {
			continue
		}
		all := func(kind string) bool {
			return !slices.ContainsFunc(below, func(cell string) bool { return kindOf(cell) != kind })
		}
		switch kind := kindOf(name); {
		case kind != numberKind && all(numberKind):
			return ""
		case cell != "":
		case kind != "" && all(kind), kind == numberKind && slices.ContainsFunc(below, looksNumeric), len(header.cells) > 1 && slices.Contains(below, name):
			cell = name
		}
	}
	return cell
}

func isBlank(cell string) bool { return cell == "" || isMissing([]byte(cell)) }

const numberKind = "0"

var digitRuns = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9]+`) })

// kindOf returns what the values of one column tend to share, and their column's name not: being
// a number or a bool, a file's extension, or all but the digits (s1, 2024-01-02). A plain word has no kind.
func kindOf(cell string) string {
	_, isBool := literal.Bool([]byte(cell))
	_, nonFinite := literal.NonFinite([]byte(cell))
	switch extension := path.Ext(cell); {
	case nonFinite || looksNumeric(cell):
		return numberKind
	case isBool:
		return "true"
	case len(extension) > 1 && !isDigits(extension[1:2]):
		return extension
	case strings.ContainsAny(cell, "0123456789"):
		return digitRuns().ReplaceAllString(cell, "0")
	}
	return ""
}

// checkHeader refuses a header that may well be data, or a title.
func (t *Table) checkHeader(l *layout) error {
	header, below := l.rows[l.header], l.rows[l.header+1:]
	const remedy = "if the file has no header, name its columns as in table_columns: [a, b]; otherwise set table_header to the header's line, which may be %d"
	if header.numbers() == header.filled() {
		return t.errorf(header.line, "this row holds numbers, not the columns' names; "+remedy, header.line)
	}
	if cell := l.likeData(); cell != "" {
		return t.errorf(header.line, "this row looks like data, not the columns' names, since %.40q is like the cells below it; "+remedy, cell, header.line)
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
