package command

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	posixShell = "/bin/sh"
	shellName  = "sh" // $0, with which a shell starts its messages
)

// A plan is the arguments of the program to run, which may be a shell.
type plan []template

func (p plan) uses(s source) bool {
	return slices.ContainsFunc(p, func(t template) bool {
		return slices.ContainsFunc(t.holes, func(h placeholder) bool { return h.source == s })
	})
}

// A system is the programs that a command's environment offers.
type system struct {
	dir       string
	env       []string
	functions bool // bash has exported some, such as module, and sh would drop them
	found     map[string]string
}

func newSystem(dir string, env []string) *system {
	return &system{dir: dir, env: env, found: map[string]string{}, functions: slices.ContainsFunc(env, func(entry string) bool {
		return strings.HasPrefix(entry, "BASH_FUNC_") || strings.HasPrefix(entry, "BASH_ENV=")
	})}
}

func (s *system) getenv(name string) string {
	for _, entry := range s.env {
		if text, ok := strings.CutPrefix(entry, name+"="); ok {
			return text
		}
	}
	return ""
}

// find returns the path of a program, or "". It searches the command's PATH from the
// command's folder, which exec.LookPath cannot do.
func (s *system) find(name string) string {
	const mostRemembered = 1024
	if strings.Contains(name, "/") {
		return name
	}
	if path, ok := s.found[name]; ok {
		return path
	}
	search := s.getenv("PATH")
	if search == "" {
		search = "/usr/local/bin:/usr/bin:/bin"
	}
	for folder := range strings.SplitSeq(search, ":") {
		if path := filepath.Join(s.absolute(folder), name); isProgram(path) {
			if len(s.found) < mostRemembered {
				s.found[name] = path
			}
			return path
		}
	}
	return ""
}

func (s *system) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func (s *system) has(name string) bool {
	if strings.Contains(name, "/") {
		return isProgram(s.absolute(name))
	}
	return s.find(name) != ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil
}

func (s *system) isFunction(name string) bool {
	return s.functions && s.getenv("BASH_FUNC_"+name+"%%")+s.getenv("BASH_FUNC_"+name+"()") != ""
}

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

func (s *system) shellPlan(wantBash bool, script string, holes []placeholder) plan {
	var p plan
	for _, arg := range append(s.shell(wantBash), "-c", "--", script, shellName) {
		p = append(p, literal(arg))
	}
	for _, h := range holes {
		p = append(p, template{texts: []string{"", ""}, holes: []placeholder{h}})
	}
	return p
}

// planLine chooses the cheapest way to run a line. It names a program that seems to be missing.
func (s *system) planLine(line template) (p plan, missing string, err error) {
	d, err := parseLine(line)
	if err != nil {
		return nil, "", fmt.Errorf("the command is not a valid shell line: %w", err)
	}
	if words := d.words(); words != nil && !s.isFunction(words[0].texts[0]) {
		if s.has(words[0].texts[0]) {
			return words, "", nil
		}
		missing = words[0].texts[0]
	}
	script, holes, err := d.script()
	if err != nil {
		return nil, "", err
	}
	return s.shellPlan(d.needsBash(), script, holes), missing, nil
}

// planAsItStands leaves a line that the parser refuses for the shell to judge.
func (s *system) planAsItStands(line string) plan {
	p, _, err := s.planLine(literal(line))
	if err != nil {
		return s.shellPlan(true, line, nil)
	}
	return p
}

// shellAccepts asks the shell itself, which reads some lines that the parser cannot.
func (s *system) shellAccepts(line string) bool {
	shell := s.shell(true)
	return exec.Command(s.find(shell[0]), append(shell[1:], "-n", "-c", "--", line)...).Run() == nil
}

func (c *Command) planSpec(spec Spec, scan *scanner) error {
	var missing string
	switch {
	case strings.Contains(spec.Line+strings.Join(spec.Args, ""), "\x00"):
		return errors.New("the command holds a NUL byte, which no program can be given")
	case len(spec.Line) > maxArgument:
		return fmt.Errorf("the command is longer than %d bytes; put it in a script", maxArgument)
	case len(spec.Args) > 0:
		for _, arg := range spec.Args {
			c.plan = append(c.plan, scan.scan(arg))
		}
		if len(c.plan[0].holes) == 0 && !c.system.has(spec.Args[0]) {
			missing = spec.Args[0]
		}
	case strings.TrimSpace(spec.Line) == "":
		return errors.New("the command is empty")
	case strings.Contains(spec.Line, "${"+variablePrefix):
		return fmt.Errorf("shell variables that start with %s are reserved; rename the one in the command", variablePrefix)
	default:
		var err error
		line := scan.scan(spec.Line)
		if c.plan, missing, err = c.system.planLine(line); err != nil {
			if len(line.holes) > 0 || !c.system.shellAccepts(spec.Line) {
				return err
			}
			c.plan = c.system.planAsItStands(spec.Line)
		}
	}
	if missing != "" {
		scan.warn("the command's program %q is missing or not executable on this host; "+
			"one in the config's folder is written ./NAME, and needs chmod +x", missing)
	}
	return nil
}
