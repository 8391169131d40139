package command

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

const rowsExtension = ".jsonl"

// An Upstream is the stage that a command's tasks come from, if any. Each task then has one more
// value than parameters: a result as a map, or a list of rows.
type Upstream struct {
	Stage          string
	Gather         bool
	Params         []string // its parameters, under Gather
	Earlier, Later []string // the other stages
}

func (u Upstream) inputs() int { return min(len(u.Stage), 1) }

func (s *scanner) addUpstream(spec Spec) {
	s.upstream = spec.Upstream
	if spec.Upstream.Gather {
		s.known[spec.Upstream.Stage] = placeholder{source: fromRows}
	} else if spec.Upstream.Stage != "" {
		s.known[spec.Upstream.Stage] = placeholder{source: fromResult, param: len(spec.Params)}
	}
}

// find looks a name up. Any field of the upstream result is a placeholder, since its columns may not be known yet.
func (s *scanner) find(name string) (placeholder, bool) {
	if ph, ok := s.known[name]; ok {
		return ph, true
	}
	stage, field, _ := strings.Cut(name, ".")
	ph := s.known[stage]
	ph.field = field
	return ph, ph.source == fromResult && field != "" && !strings.ContainsAny(field, ":\n")
}

// value returns what a placeholder of a parameter or a result stands for.
func (a *attempt) value(ph placeholder) value.Value {
	if ph.field == "" {
		return a.params[ph.param]
	}
	for key, item := range a.params[ph.param].Entries() {
		if string(key) == ph.field {
			return item
		}
	}
	return nil
}

// Fields returns the fields of the upstream result that the command names, and whether it uses them all.
func (c *Command) Fields() (fields []string, all bool) {
	for _, t := range slices.Concat(c.plan.args, c.templates) {
		for _, ph := range t.placeholders {
			if ph.field != "" && !slices.Contains(fields, ph.field) {
				fields = append(fields, ph.field)
			}
			all = all || ph.source == fromRows || ph.source == fromResult && ph.field == ""
		}
	}
	return fields, all
}

// checkResult fails a task whose upstream result lacks a field, which would become an empty argument.
func (c *Command) checkResult(a *attempt) error {
	for _, t := range slices.Concat(c.plan.args, c.templates) {
		for _, ph := range t.placeholders {
			if ph.field != "" && !ph.isFlag() && a.value(ph).Kind() == value.KindNull {
				return fmt.Errorf("%s has no value: this result of stage %s lacks that field, or has null there", ph.typed, c.spec.Upstream.Stage)
			}
		}
	}
	return nil
}

var stagePattern = regexp.MustCompile(`(?:^|[^$])(\{([^{}.:\s]+)(?:[.:][^{}\s]*)?\})`)

// checkStages refuses braces that name a stage's results, and would stay as they are.
func (c *Command) checkStages() error {
	scan, _ := newScanner(c.spec) // as New has
	texts, up := append([]string{c.spec.Line}, c.spec.Args...), c.spec.Upstream
	for _, t := range c.spec.Templates {
		texts = append(texts, string(t.Text))
	}
	for _, match := range stagePattern.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		typed, stage := match[1], match[2]
		switch _, known := scan.lookUp(typed); {
		case known:
		case slices.Contains(up.Params, stage) && !slices.Contains(c.spec.Params, stage):
			return fmt.Errorf("%s may differ among the results that this stage gathers; add it to `by`, or read it from the rows in {%s}", typed, up.Stage)
		case !slices.Contains(up.Earlier, stage) && (!slices.Contains(up.Later, stage) || !strings.Contains(typed, ".")):
		case stage == up.Stage && up.Gather:
			return fmt.Errorf("%s names a field of one result, and this stage gathers many; they are the lines of the file {%s}", typed, stage)
		case stage == up.Stage:
			return fmt.Errorf("%s is no placeholder; write {%s.FIELD}, and after a colon name, stem, dir, flag or code", typed, stage)
		case up.Stage == "":
			return fmt.Errorf("%s names the results of another stage; add `after: %s` or `gather: %[2]s`", typed, stage)
		default:
			return fmt.Errorf("%s names stage %q, and a task gets only the results of %q; let that pass the value on", typed, stage, up.Stage)
		}
	}
	return nil
}

// writeRows saves the gathered rows as JSON Lines, on this host.
func (c *Command) writeRows(a *attempt) error {
	a.folders.rows = folder.ScratchName(c.spec.Dir, c.system.getenv("TMPDIR")) + rowsExtension
	f, err := os.OpenFile(a.folders.rows, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		out := bufio.NewWriter(f)
		for _, row := range a.params[len(c.spec.Params)].Items() {
			_, _ = out.Write(append(row.AppendTaskJSON(out.AvailableBuffer(), value.JSON), '\n')) // Flush tells
		}
		err = errors.Join(out.Flush(), f.Close())
	}
	if err != nil {
		return &task.SetupError{Err: fmt.Errorf("cannot write {%s}: %w; set TMPDIR to a folder with room on this host", c.spec.Upstream.Stage, err)}
	}
	return nil
}
