package command

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

const (
	posixShell = "/bin/sh"
	shellName  = "sh" // $0, with which a shell starts its messages
)

// A plan is the arguments of the program to run, which may be a shell, with their placeholders
// not yet filled.
type plan struct {
	args  []template
	shell bool   // the placeholders are the arguments of a script
	note  string // follows the exit status in a failure
}

func (p plan) has(matches func(placeholder) bool) bool {
	return slices.ContainsFunc(p.args, func(t template) bool { return slices.ContainsFunc(t.placeholders, matches) })
}

func (p plan) uses(s source) bool {
	return p.has(func(ph placeholder) bool { return ph.source == s })
}

var errNoBash = errors.New("only bash can tell which command of a pipeline failed, and this host has none; install it, or set pipefail: false")

func (s *system) shell(wantBash bool) []string {
	if wantBash || s.functions {
		for _, name := range []string{"bash", "/bin/bash"} {
			if s.has(name) {
				return []string{name, "--norc"} // under ssh, even bash -c would read .bashrc
			}
		}
	}
	return []string{posixShell}
}

func (s *system) shellPlan(wantBash bool, script string, placeholders []placeholder) plan {
	p := plan{shell: true}
	for _, arg := range append(s.shell(wantBash), "-c", "--", script, shellName) {
		p.args = append(p.args, literal(arg))
	}
	for _, ph := range placeholders {
		p.args = append(p.args, template{texts: []string{"", ""}, placeholders: []placeholder{ph}})
	}
	return p
}

// planLine chooses the cheapest way to run a line. It names a program that seems to be missing.
func (s *system) planLine(line template, pipefail bool) (p plan, missing string, err error) {
	d, err := parseLine(line)
	if err != nil {
		return plan{}, "", fmt.Errorf("the command is not a valid shell line: %w", err)
	}
	if words := d.words(); words != nil && !s.isFunction(words[0].texts[0]) {
		if s.has(words[0].texts[0]) {
			return plan{args: words}, "", nil
		}
		missing = words[0].texts[0]
	}
	status := d.rewriteStatus(pipefail)
	if status.hasPipeline && s.shell(true)[0] == posixShell {
		return plan{}, "", errNoBash
	}
	script, placeholders, err := d.script(status.edits)
	if err != nil {
		return plan{}, "", err
	}
	p = s.shellPlan(status.needsBash || d.needsBash(), script, placeholders)
	p.note = status.note()
	return p, missing, nil
}

// planVerbatim plans a line that has no placeholders. One that the parser refuses is left for the
// shell to judge, with the shell's own options in place of our rewriting.
func (s *system) planVerbatim(line string, pipefail bool) (plan, error) {
	p, _, err := s.planLine(literal(line), pipefail)
	if err == nil || errors.Is(err, errNoBash) {
		return p, err
	}
	if hasSeveralLines(line) {
		line = stopAtFailure + line
	}
	if pipefail && strings.Contains(line, "|") {
		line = "set -o pipefail; " + line
	}
	return s.shellPlan(true, line, nil), nil
}

// shellAccepts asks the shell itself, which reads some lines that the parser cannot.
func (s *system) shellAccepts(line string) bool {
	shell := s.shell(true)
	return exec.Command(s.find(shell[0]), append(shell[1:], "-n", "-c", "--", line)...).Run() == nil
}

// planSpec checks the command and sets its plan, once for all attempts.
func (c *Command) planSpec(spec Spec, scan *scanner) error {
	var missing string
	switch {
	case strings.Contains(spec.Line+strings.Join(spec.Args, ""), "\x00"):
		return errors.New("the command holds a NUL byte, which no program can be given")
	case len(spec.Line) > maxArgument:
		return fmt.Errorf("the command is longer than %d bytes; put it in a script", maxArgument)
	case len(spec.Args) > 0:
		for _, arg := range spec.Args {
			c.plan.args = append(c.plan.args, scan.scan(arg))
		}
		if err := checkFlagsInList(c.plan.args); err != nil {
			return err
		}
		markCodeInList(c.plan.args)
		if len(c.plan.args[0].placeholders) == 0 && !c.system.has(spec.Args[0]) {
			missing = spec.Args[0]
		}
	case strings.TrimSpace(spec.Line) == "":
		return errors.New("the command is empty")
	case strings.Contains(spec.Line, "${"+variablePrefix):
		return fmt.Errorf("shell variables that start with %s are reserved; rename the one in the command", variablePrefix)
	default:
		var err error
		line := scan.scan(spec.Line)
		c.plan, missing, err = c.system.planLine(line, spec.Pipefail)
		if err != nil && len(line.placeholders) == 0 && c.system.shellAccepts(spec.Line) {
			c.plan, err = c.system.planVerbatim(spec.Line, spec.Pipefail)
		}
		if err != nil {
			return err
		}
	}
	if missing != "" && !spec.provides(missing) {
		scan.warn("the command's program %q is missing or not executable on this host; "+
			"one in the config's folder is written ./NAME, and needs chmod +x", missing)
	}
	return nil
}
