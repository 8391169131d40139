package command

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/farmrun/farmrun/internal/event"
)

// Check refuses a command that would run, but not as its author means: one with braces that were
// meant as a placeholder, or with a variable that only another launcher sets. varies reports whether
// a parameter has more than one value. Check may add to Warnings.
func (c *Command) Check(varies func(param int) bool) error {
	if err := cmp.Or(c.checkPaths(), c.checkStages()); err != nil {
		return err
	}
	if len(c.spec.Args) > 0 {
		words := outlines(c.plan.args)
		if err := c.checkBraces(strayBraceInList(words), strings.Join(words, " "), varies); err != nil {
			return err
		}
		return c.checkVariables(variablesInList(words))
	}
	scan, err := newScanner(c.spec)
	if err != nil {
		return err
	}
	return c.checkLine(scan.scan(c.spec.Line), varies)
}

// checkPaths refuses a command that would miss its script, or read a template that is not filled.
func (c *Command) checkPaths() error {
	for _, script := range c.Scripts("") {
		if typed := script.Typed; c.spec.moves() && script.Path == filepath.Join(c.spec.Dir, typed) && !c.spec.provides(typed) {
			return fmt.Errorf("%s is in the config's folder, and the command runs in the task's; write {_config}/%s, or add it to `inputs`", typed, filepath.Clean(typed))
		}
	}
	calls, _ := c.calls("")
	for _, t := range c.spec.Templates {
		if !c.spec.moves() && slices.ContainsFunc(slices.Concat(calls...), func(word string) bool { return filepath.Clean(word) == t.Name }) {
			return fmt.Errorf("the command would read %s in the config's folder, where it is not filled; set `workdir: out`, or write {_out}/%[1]s", t.Name)
		}
	}
	return nil
}

// CheckLine is Check for one of the lines that run under FromParam.
func (c *Command) CheckLine(line string, varies func(param int) bool) error {
	line = c.spec.Launcher.fill(line)
	mentions := func(v jobVariable) bool { return !c.warned[v.name] && strings.Contains(line, v.name) }
	if (len(c.spec.Params) == 1 || !strings.Contains(line, "{")) && !slices.ContainsFunc(jobVariables, mentions) {
		return nil // parsing takes seconds for a million lines
	}
	return c.checkLine(literal(line), func(param int) bool { return param != c.line && varies(param) })
}

func (c *Command) checkLine(line template, varies func(param int) bool) error {
	d, err := parseLine(line)
	if err != nil {
		return nil // left for the shell to judge
	}
	if err := c.checkBraces(d.strayBrace(), d.text, varies); err != nil {
		return err
	}
	return c.checkVariables(d.variables())
}

// checkBraces refuses a stray brace if a parameter varies to no effect, since it was then meant for that.
func (c *Command) checkBraces(stray, text string, varies func(param int) bool) error {
	if stray == "" || strings.Contains(text, "FARM_TASK_PARAMS") {
		return nil
	}
	var unused []string
	for i, name := range c.spec.Params {
		if !(plan{args: slices.Concat(c.plan.args, c.templates)}).has(func(ph placeholder) bool { return ph.source == fromParam && ph.param == i }) && varies(i) {
			unused = append(unused, name)
		}
	}
	if len(unused) == 0 {
		return nil
	}
	name, _ := cutModifier(stray[1 : len(stray)-1])
	meant, ok := event.Closest(name, unused)
	if !ok {
		meant = unused[0]
	}
	keep := fmt.Sprintf("To keep the braces, write '%s' in quotes", stray)
	if len(c.spec.Args) > 0 {
		keep += ", with the command as a line"
	}
	if c.spec.FromParam {
		return fmt.Errorf("%s stays as it is, since the lines of `commands` have no placeholders, and the parameter %q varies but is not used; "+
			"put the line in `command`, or read $FARM_TASK_PARAMS. %s", stray, meant, keep)
	}
	return fmt.Errorf("%s names no parameter, while the parameter %q varies but is not used; did you mean {%[2]s}? %s", stray, meant, keep)
}

// bracePattern matches what may be meant as a placeholder, and not \{a}, ${a}, git's @{1}, or {a,b}.
var bracePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[^\\$@])(\{[^{}\\,\s\x00]*\})`) })

// firstBrace returns the first stray brace in a word's text, or "". before are the call's earlier words.
func firstBrace(text string, before []string) string {
	for _, match := range bracePattern().FindAllStringSubmatch(text, -1) {
		if brace := match[1]; !strings.Contains(brace, "..") && !fillsBrace(append(slices.Clip(before), text), brace) {
			return brace
		}
	}
	return ""
}

// fillsBrace reports whether these words start a program that has the brace as a placeholder of its own.
func fillsBrace(words []string, brace string) bool {
	isNameless := strings.Trim(brace, "{}./#%+-0123456789") == ""
	for i, word := range words {
		if isNameless && (inList(word, " -exec -execdir -ok -okdir ") || inList(programName(word), " xargs parallel fd fdfind rush ")) ||
			word == "-I"+brace || word == "--replace="+brace || word == brace && i > 0 && words[i-1] == "-I" {
			return true
		}
	}
	return false
}

// strayBrace returns the line's first brace that stands outside quotes and means nothing to the shell, or "".
func (d *parsedLine) strayBrace() (stray string) {
	before := map[*syntax.Word][]string{}
	hereDocs := map[*syntax.Word]bool{}
	syntax.Walk(d.file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.ParamExp, *syntax.TestClause: // these hold patterns
			return false
		case *syntax.Redirect:
			hereDocs[n.Hdoc] = true
		case *syntax.CallExpr:
			texts := d.texts(n.Args)
			for i, arg := range n.Args {
				before[arg] = texts[:i]
			}
		case *syntax.Word:
			for _, part := range n.Parts {
				if lit, ok := part.(*syntax.Lit); ok && stray == "" && !hereDocs[n] {
					stray = firstBrace(lit.Value, before[n])
				}
			}
		}
		return true
	})
	return stray
}

// strayBraceInList does the same for a list. That has no quotes, so it passes over the arguments
// that a line would have in quotes: code, patterns, and text with spaces.
func strayBraceInList(words []string) string {
	code, _ := findCode(words)
	for i, word := range words {
		if inList(programName(word), " awk gawk mawk jq yq sed grep egrep ") {
			code = append(code, skipOptions(words, i+1, " -v -F "))
		}
		if slices.Contains(code, i) || strings.ContainsAny(word, " \t\n\"'()[]|;") {
			continue
		}
		if stray := firstBrace(word, words[:i]); stray != "" {
			return stray
		}
	}
	return ""
}
