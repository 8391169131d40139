package command

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/value"
)

// maxArgument is Linux's limit for one argument or one entry of the environment.
const maxArgument = 128<<10 - 1

var taskVariables = [...]string{
	"FARM_TASK_PARAMS", "FARM_TASK_ID", "FARM_TASK_SEED", "FARM_TASK_ATTEMPT", "FARM_TASK_RANK", "FARM_TASK_SLOT",
}

func (c *Command) arguments(a *Attempt, f *folders) ([]string, error) {
	p := c.plan
	if c.spec.FromParam {
		line := c.params[c.line].String()
		if err := passable("the line", line); err != nil {
			return nil, err
		}
		p = c.system.planAsItStands(line)
	}
	argv := make([]string, len(p))
	for i, t := range p {
		argv[i] = t.texts[0]
		for j, h := range t.holes {
			text := modify(c.fill(h, a, f), h.modifier)
			if h.integer && !isInteger(text) {
				return nil, fmt.Errorf("%s is %.40q, but stands in shell arithmetic, which takes only plain whole numbers", h.typed, text)
			}
			argv[i] += text + t.texts[j+1]
			if err := passable(h.typed, argv[i]); err != nil {
				return nil, err
			}
		}
	}
	return argv, nil
}

func (c *Command) fill(h placeholder, a *Attempt, f *folders) string {
	switch h.source {
	case fromShared:
		return h.shared
	case fromID:
		return a.ID.String()
	case fromReplicate:
		return strconv.FormatInt(a.Replicate, 10)
	case fromSeed:
		return strconv.FormatInt(a.Seed, 10)
	case fromOut:
		return f.unfinished
	case fromScratch:
		return f.scratch
	}
	return c.params[h.param].String()
}

// isInteger refuses 010, which a shell would read as eight.
func isInteger(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == strings.TrimPrefix(text, "+")
}

func passable(what, text string) error {
	switch {
	case strings.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%s holds a NUL byte, which no program can be given; pass a file's name instead", what)
	case len(text) > maxArgument:
		return fmt.Errorf("%s is too long for an argument, which holds %d bytes; pass a file's name instead", what, maxArgument)
	}
	return nil
}

// environment leaves FARM_TASK_PARAMS out where it is too long, or no program could start.
func (c *Command) environment(a *Attempt) []string {
	params := []byte{'{'}
	for i, name := range c.spec.Params {
		if i > 0 {
			params = append(params, ',')
		}
		params = c.params[i].AppendJSON(append(value.QuoteJSON(params, []byte(name)), ':'))
	}
	env := append(make([]string, 0, len(c.system.env)+len(taskVariables)), c.system.env...)
	for i, text := range [len(taskVariables)]string{string(append(params, '}')), a.ID.String(),
		strconv.FormatInt(a.Seed, 10), strconv.Itoa(a.Attempt), strconv.Itoa(a.Rank), strconv.Itoa(a.Slot)} {
		if entry := taskVariables[i] + "=" + text; len(entry) <= maxArgument {
			env = append(env, entry)
		}
	}
	return env
}
