package command

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var errHereDoc = errors.New("a here-document with a placeholder needs a plain end marker, such as <<'EOF'")

// unquote turns a quoted here-document, in which nothing expands, into a plain one in which
// only the placeholders do.
func (d *parsedLine) unquote(r *syntax.Redirect) ([]edit, error) {
	from, to, at := int(r.Word.Pos().Offset()), int(r.Word.End().Offset()), int(r.Hdoc.Pos().Offset())
	if from > to || to > at || at > len(d.text) {
		return nil, errHereDoc
	}
	marker := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(d.text[from:to])
	if !regexp.MustCompile(`^[\w!+.][\w!+.-]*$`).MatchString(marker) {
		return nil, errHereDoc
	}
	edits := []edit{{from, to, marker}}
	for line := range strings.Lines(d.text[at:]) {
		content := strings.TrimSuffix(line, "\n")
		if content == marker || r.Op == syntax.DashHdoc && strings.TrimLeft(content, "\t") == marker {
			return edits, nil
		}
		for i := range len(line) {
			if c := line[i]; (c == '\\' || c == '$' || c == '`') && !d.inPlaceholder(at+i) {
				edits = append(edits, edit{at + i, at + i + 1, `\` + string(c)})
			}
		}
		at += len(line)
	}
	return nil, errHereDoc
}

func (d *parsedLine) inPlaceholder(offset int) bool {
	i, _ := slices.BinarySearchFunc(d.spans, offset, func(span [2]int, offset int) int { return span[1] - 1 - offset })
	return i < len(d.spans) && d.spans[i][0] <= offset
}
