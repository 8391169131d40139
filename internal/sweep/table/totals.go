package table

import (
	"math"
	"slices"
	"strings"
)

// Spreadsheets often have units under the header and totals at the foot. Neither is a task.

// checkUnits refuses a first row that has words over what are otherwise numbers.
func (d *delimited) checkUnits(firstRow int) error {
	var worded []*column
	for _, c := range d.columns {
		switch {
		case c.numbers == d.Len:
			return nil
		case c.word.line == firstRow && c.words == 1 && c.numbers > 1 && !looksNumeric(c.word.text):
			worded = append(worded, c)
		}
	}
	if len(worded) == 0 || len(worded) == 1 && strings.IndexAny(worded[0].word.text, "([") != 0 {
		return nil
	}
	c := worded[0]
	return d.errorf(firstRow, "this row looks like units or a second header, with %q above the numbers of column %q; remove it, or if it is a case set types: {%[2]s: text}", c.word.text, c.name)
}

func isTotal(cells [][]byte) bool {
	i := slices.IndexFunc(cells, func(cell []byte) bool { return len(cell) > 0 })
	if label := cells[i]; label[0] >= 'A' && len(label) <= len("grand total:") {
		return slices.ContainsFunc([]string{"total", "totals", "grand total", "sum", "summe", "gesamt"}, func(word string) bool {
			return strings.EqualFold(strings.TrimSuffix(string(label), ":"), word)
		})
	}
	return false
}

// checkTotal refuses a last row that is labelled a total and is one. The line is 0 if it has no such label.
func (d *delimited) checkTotal(line int) error {
	for _, c := range d.columns {
		if line != 0 && c.numbers > 2 && c.last != 0 && math.Abs(c.sum-2*c.last) <= 1e-3*math.Abs(c.last) {
			return d.errorf(line, "this row holds the total of column %q, not a case; remove it, or if it is a case move it up", c.name)
		}
	}
	return nil
}
