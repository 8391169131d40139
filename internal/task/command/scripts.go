package command

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"
)

const (
	scriptExtensions  = " .py .sh .bash .zsh .csh .R .r .Rmd .jl .m .pl .rb .lua .js .mjs .awk .sed .tcl .php .jar .gp .sage .wl .do .ipynb .go "
	programExtensions = " .x .exe .out .bin "
	systemFolders     = " bin sbin lib lib64 usr etc opt nix snap cvmfs System Library Applications "
)

// A Script is a file of the user's own that a command runs.
type Script struct {
	Path  string
	Typed string // as the command names it
}

// Scripts returns those of the command, or of one of the lines that run under FromParam.
func (c *Command) Scripts(line string) (scripts []Script) {
	dirs := []string{c.spec.Dir}
	calls, written := c.calls(c.spec.Launcher.fill(line))
	for _, words := range calls {
		if len(words) == 2 && words[0] == "cd" {
			dirs = append(dirs, absolute(dirs[len(dirs)-1], words[1]))
		}
		for i, word := range words {
			before, starts := "", i == 0 || inList(programName(words[0]), wrappers)
			if i > 0 {
				before = words[i-1]
			}
			name := word
			if before == "-m" && i > 1 && programName(words[i-2]) == "python" {
				name = strings.ReplaceAll(word, ".", "/") + ".py"
			}
			if word == "" || before == "-o" || before == "--output" || slices.Contains(written, word) || isInterpreter(word) ||
				c.spec.Launcher != nil && slices.Contains(c.spec.Launcher.Words, word) {
				continue
			}
			isCode := inList(filepath.Ext(name), scriptExtensions) || isInterpreter(before) || inList(before, " source . ") && i == 1
			if path := c.findScript(dirs, name, starts, isCode); path != "" {
				scripts = append(scripts, Script{path, word})
			}
		}
	}
	return scripts
}

func isInterpreter(word string) bool {
	return word != "" && slices.ContainsFunc(interpreters, func(in interpreter) bool { return inList(programName(word), in.names) })
}

// calls returns the words of each call, and the files that are written to. A word that differs between tasks is "".
func (c *Command) calls(line string) (calls [][]string, written []string) {
	if len(c.spec.Args) > 0 {
		var words []string
		for _, arg := range c.plan.args {
			words = append(words, arg.constant())
		}
		return [][]string{words}, nil
	}
	scanned := literal(line)
	if !c.spec.FromParam {
		scan, _ := newScanner(c.spec) // as New has
		scanned = scan.scan(c.spec.Line)
	}
	d, err := parseLine(scanned)
	if err != nil {
		return [][]string{strings.Fields(line + c.spec.Line)}, nil
	}
	for n := range syntax.Preorder(d.file) {
		switch n := n.(type) {
		case *syntax.CallExpr:
			var words []string
			for _, arg := range n.Args {
				words = append(words, d.constant(arg))
			}
			calls = append(calls, words)
		case *syntax.Redirect:
			if strings.Contains(n.Op.String(), ">") {
				written = append(written, d.constant(n.Word))
			} else if n.Op == syntax.RdrIn {
				calls = append(calls, []string{"", d.constant(n.Word)})
			}
		}
	}
	return calls, written
}

func (d *parsedLine) constant(word *syntax.Word) string {
	t := literal("")
	if d.flatten(&t, word.Parts, false) {
		return t.constant()
	}
	source := strings.ReplaceAll(d.source(word), `"`, "")
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(source, home); ok {
			return filepath.Join(os.Getenv("HOME"), rest)
		}
	}
	return ""
}

// constant returns the text that a template has for every task, or "".
func (t template) constant() string {
	text := t.texts[0]
	for i, ph := range t.placeholders {
		if ph.source != fromConfig {
			return ""
		}
		text += ph.shared + t.texts[i+1]
	}
	return text
}

// findScript looks only at what may be code, since a million lines may each name a file of data.
func (c *Command) findScript(dirs []string, name string, starts, isCode bool) string {
	extension := filepath.Ext(name)
	if !starts && !isCode && (!strings.Contains(name, "/") || extension != "" && !inList(extension, programExtensions)) {
		return ""
	}
	path := absolute(dirs[len(dirs)-1], name)
	if starts && !strings.Contains(name, "/") && c.system.find(name) != "" {
		path = c.system.find(name)
	}
	key := lookup{path, starts, isCode}
	own, seen := c.scripts[key]
	if !seen {
		own = c.isOwn(path) && (isCode || isProgram(path) && (starts || startsAsProgram(path)))
		if len(c.scripts) < 1<<16 {
			c.scripts[key] = own
		}
	}
	if !own {
		return ""
	}
	return path
}

type lookup struct {
	path           string
	starts, isCode bool
}

func startsAsProgram(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, 4)
	_, _ = f.Read(start) // a shorter file is none
	return bytes.HasPrefix(start, []byte("#!")) || string(start) == "\x7fELF" || string(start) == "\xcf\xfa\xed\xfe"
}

// isOwn leaves out what the system, the site or a package manager has installed.
func (c *Command) isOwn(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	prefix := filepath.Dir(filepath.Dir(path))
	for _, sign := range []string{"conda-meta", "pyvenv.cfg", ".spack", "easybuild", "shims"} {
		if _, err := os.Stat(filepath.Join(prefix, sign)); err == nil && prefix != c.spec.Dir {
			return false
		}
	}
	if strings.HasPrefix(path, c.spec.Dir+"/") {
		return true
	}
	owner := func(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
	folder, err := os.Stat(c.spec.Dir)
	top := strings.Split(path, "/")[1]
	return (!inList(top, systemFolders) || top == strings.Split(c.spec.Dir, "/")[1] && !strings.HasSuffix(filepath.Dir(path), "bin")) &&
		(owner(info) == os.Getuid() || err == nil && owner(info) == owner(folder))
}
