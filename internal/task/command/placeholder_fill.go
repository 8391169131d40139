package command

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

// maxArgument is Linux's limit for one argument or one entry of the environment.
const maxArgument = 128<<10 - 1

var taskVariables = [...]string{
	"FARM_TASK_PARAMS", "FARM_TASK_ID", "FARM_TASK_SEED", "FARM_TASK_ATTEMPT", "FARM_TASK_RANK", "FARM_TASK_SLOT",
}

// arguments fills the plan's placeholders with one attempt's values. Where a shell runs the line, the
// values are arguments of their own, and never part of its script.
func (c *Command) arguments(a *attempt) ([]string, error) {
	p := c.plan
	if c.spec.FromParam {
		line := c.spec.Launcher.fill(a.params[c.line].String())
		if err := checkArgument("the line", line); err != nil {
			return nil, err
		}
		var err error
		p, err = c.system.planVerbatim(line, c.spec.Pipefail)
		if err != nil {
			return nil, err
		}
	}
	a.note = p.note
	argv := make([]string, 0, len(p.args))
	for _, t := range p.args {
		if t.isFlag() {
			words, err := a.flagArguments(t.placeholders[0], p.shell)
			if err != nil {
				return nil, err
			}
			argv = append(argv, words...)
			continue
		}
		i := len(argv)
		argv = append(argv, t.texts[0])
		for j, ph := range t.placeholders {
			text := applyModifier(a.fill(ph), ph.modifier)
			if ph.integer && !isInteger(text) {
				return nil, fmt.Errorf("%s is %.40q, but stands in shell arithmetic, which takes only plain whole numbers", ph.typed, text)
			}
			if err := ph.checkCode(text); err != nil {
				return nil, err
			}
			argv[i] += text + t.texts[j+1]
			if err := checkArgument(ph.typed, argv[i]); err != nil {
				return nil, err
			}
		}
	}
	return argv, nil
}

// explain adds the plan's note to the error of a command that exited with a failure.
func (a *attempt) explain(err error) error {
	if exit, ok := errors.AsType[exitError](err); ok && syscall.WaitStatus(exit).Exited() {
		return fmt.Errorf("%w%s", err, a.note)
	}
	return err
}

// fill returns the text that a placeholder stands for in this attempt.
func (a *attempt) fill(ph placeholder) string {
	switch ph.source {
	case fromShared, fromConfig:
		return ph.shared
	case fromID:
		return a.ID.String()
	case fromReplicate:
		return strconv.FormatInt(a.Replicate, 10)
	case fromSeed:
		return strconv.Itoa(a.ShortSeed())
	case fromOut:
		return a.folders.unpublished
	case fromCheckpoint:
		return a.folders.checkpoint
	case fromScratch:
		return a.folders.scratch
	case fromRows:
		return a.folders.rows
	}
	v := a.value(ph)
	if v.Type() == value.JSON {
		return string(v.AppendTaskJSON(nil, value.JSON))
	}
	if ph.from != "" {
		return absolute(ph.from, v.String())
	}
	return v.String()
}

// fillText returns a template as plain text, with each value passed through escape unless that is nil.
func (a *attempt) fillText(t template, escape func(string) string) string {
	var b strings.Builder
	b.WriteString(t.texts[0])
	for i, ph := range t.placeholders {
		text := applyModifier(a.fill(ph), ph.modifier)
		if escape != nil {
			text = escape(text)
		}
		b.WriteString(text + t.texts[i+1])
	}
	return b.String()
}

// applyModifier returns the part of a path that {x:name}, {x:stem} or {x:dir} asks for.
func applyModifier(text, modifier string) string {
	switch {
	case modifier == "dir":
		if trimmed := strings.TrimRight(text, "/"); trimmed != "" {
			text = trimmed
		}
		return filepath.Dir(text)
	case modifier == "" || text == "":
		return text
	}
	name := filepath.Base(text)
	if stem := strings.TrimSuffix(name, filepath.Ext(name)); modifier == "stem" && strings.Trim(stem, ".") != "" {
		return stem
	}
	return name
}

// isInteger refuses 010, which a shell would read as eight.
func isInteger(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == strings.TrimPrefix(text, "+")
}

// checkArgument refuses text that the kernel cannot hand to a program.
func checkArgument(what, text string) error {
	switch {
	case strings.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%s holds a NUL byte, which no program can be given; pass a file's name instead", what)
	case len(text) > maxArgument:
		return fmt.Errorf("%s is too long for an argument, which holds %d bytes; pass a file's name instead", what, maxArgument)
	}
	return nil
}

// environment returns an attempt's variables. It leaves out FARM_TASK_PARAMS where that is so long
// that no program could start.
func (c *Command) environment(a *attempt) []string {
	params := task.AppendParamsJSON(nil, c.columns, a.list)
	env := append(make([]string, 0, len(c.system.env)+len(taskVariables)), c.system.env...)
	if c.spec.moves() {
		env[slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })] = "PWD=" + c.workingFolder(a)
	}
	for i, text := range [len(taskVariables)]string{string(params), a.ID.String(),
		strconv.Itoa(a.ShortSeed()), strconv.Itoa(a.Attempt), strconv.Itoa(a.Rank), strconv.Itoa(a.Slot)} {
		if entry := taskVariables[i] + "=" + text; len(entry) <= maxArgument {
			env = append(env, entry)
		}
	}
	if c.launches(a) {
		return c.spec.Launcher.environment(env, a.folders.launcher)
	}
	return env
}
