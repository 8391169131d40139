package command

import (
	"fmt"
	"strings"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

// maxName is the most bytes that file systems take for one name.
const maxName = 255

// Places gives each task's folder its lasting place, by the config's pattern. Nil stands for no pattern.
type Places struct{ parts []template }

// NewPlaces returns nil for an empty pattern.
func NewPlaces(pattern string, params []string) (*Places, error) {
	scan, err := newScanner(Spec{Params: params})
	if pattern == "" || err != nil {
		return nil, err
	}
	p := new(Places)
	for part := range strings.SplitSeq(pattern, "/") {
		t := scan.scan(part)
		for _, ph := range t.placeholders {
			if ph.source != fromParam && ph.source != fromID && ph.source != fromReplicate && ph.source != fromSeed || ph.flag != "" {
				return nil, fmt.Errorf("out cannot have %s; its placeholders are parameters, {_replicate}, {_seed} and {_id}", ph.typed)
			}
		}
		if stray := firstBrace(strings.Join(t.texts, " "), nil); stray != "" {
			return nil, fmt.Errorf("%s in out names no parameter; there are: %s", stray, strings.Join(params, ", "))
		}
		p.parts = append(p.parts, t)
	}
	return p, nil
}

var inName = strings.NewReplacer("/", "%2F", "\x00", "%00")

// Of returns a task's place, as the column _out has it. A value stays within its one name there.
func (p *Places) Of(t *task.Context, params value.Value) (string, error) {
	if p == nil {
		return t.Folders.Place(t.ID), nil
	}
	a, names := newAttempt(t, params), make([]string, len(p.parts))
	for i, part := range p.parts {
		names[i] = a.fillText(part, func(text string) string {
			clean, _ := value.CleanText([]byte(inName.Replace(text)))
			return string(clean)
		})
		if len(part.placeholders) == 0 {
			continue
		}
		if rest, hidden := strings.CutPrefix(names[i], "."); hidden && part.texts[0] == "" || names[i] == "." || names[i] == ".." {
			names[i] = "%2E" + rest
		} else if names[i] == "" {
			names[i] = "%"
		}
		if len(names[i]) > maxName {
			return "", fmt.Errorf("the folder %.60q… has a name of more than %d bytes; leave %s out of `out`, or use {_id}", names[i], maxName, part.placeholders[0].typed)
		}
	}
	return strings.Join(names, "/"), nil
}
