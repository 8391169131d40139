package command

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"
)

// A line is run in the cheapest way that keeps its meaning in bash: with no shell, by sh, or by
// bash. The lists below say what sh may run. Using bash for every shell line takes 57% more time
// for `echo 2>/dev/null`, 12% more for a gzip|awk pipeline, and 7% more for a python3 script.
const (
	// builtins have no program that does the same.
	builtins = " . : alias bg bind break builtin caller cd command compgen complete continue declare dirs disown enable " +
		"eval exec exit export fc fg getopts hash help history jobs kill let local logout mapfile popd pushd pwd read " +
		"readarray readonly return set shift shopt source suspend time times trap type typeset ulimit umask unalias unset wait "
	// portable are the builtins that behave alike in sh and bash.
	portable = " : cd exec exit pwd umask wait "
	// alsoPrograms are both builtins and programs; sh's builtins have fewer features than either.
	alsoPrograms = " echo printf test [ "
	// bashVariables are set by bash alone.
	bashVariables = " RANDOM SRANDOM SECONDS HOSTNAME HOSTTYPE OSTYPE MACHTYPE UID EUID GROUPS PIPESTATUS LINENO SHLVL " +
		"EPOCHSECONDS EPOCHREALTIME FUNCNAME _ "
)

func inList(word, list string) bool { return word != "" && strings.Contains(list, " "+word+" ") }

// words returns the line's words if a shell would do nothing but run them, or else nil.
func (d *parsedLine) words() []template {
	if len(d.file.Stmts) != 1 || strings.ContainsAny(d.text, "\r\\") || d.hasMisplacedFlag() {
		return nil
	}
	s := d.file.Stmts[0]
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || s.Negated || s.Background || len(s.Redirs) > 0 || len(call.Assigns) > 0 {
		return nil
	}
	words := make([]template, len(call.Args))
	for i, arg := range call.Args {
		words[i] = literal("")
		plain := d.flatten(&words[i], arg.Parts, false)
		if !plain {
			return nil
		}
	}
	if len(words[0].placeholders) > 0 || inList(words[0].texts[0], builtins) {
		return nil
	}
	return words
}

// flatten appends a word's parts to t without their quotes, and reports whether none needs a shell.
func (d *parsedLine) flatten(t *template, parts []syntax.WordPart, quoted bool) bool {
	addText := func(text string) { t.texts[len(t.texts)-1] += text }
	addPlaceholder := func(i int) {
		t.texts, t.placeholders = append(t.texts, ""), append(t.placeholders, d.line.placeholders[i])
	}
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if !quoted && strings.ContainsAny(part.Value, "*?[~{") {
				return false
			}
			addText(part.Value)
		case *syntax.SglQuoted:
			if part.Dollar {
				return false
			}
			before, i, rest, found := d.cutPlaceholder(part.Value)
			for found {
				addText(before)
				addPlaceholder(i)
				before, i, rest, found = d.cutPlaceholder(rest)
			}
			addText(before)
		case *syntax.DblQuoted:
			if part.Dollar || !d.flatten(t, part.Parts, true) {
				return false
			}
		case *syntax.ParamExp:
			i, ok := d.placeholderIndex(part)
			if !ok {
				return false
			}
			addPlaceholder(i)
		default:
			return false
		}
	}
	return true
}

// needsBash reports whether the line might mean something else to sh, which starts faster.
// Whatever is not known to be the same in both gets bash.
func (d *parsedLine) needsBash() bool {
	for n := range syntax.Preorder(d.file) {
		if !d.isPortable(n) {
			return true
		}
	}
	return false
}

func (d *parsedLine) isPortable(n syntax.Node) bool {
	switch n := n.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.Comment, *syntax.Lit, *syntax.Subshell, *syntax.Block,
		*syntax.IfClause, *syntax.WhileClause:
		return true
	case *syntax.Word:
		return !slices.ContainsFunc(n.Parts, func(part syntax.WordPart) bool {
			lit, ok := part.(*syntax.Lit)
			return ok && strings.ContainsAny(lit.Value, "{^~")
		})
	case *syntax.CmdSubst:
		return !n.TempFile && !n.ReplyVar && len(n.Stmts) > 0 && n.Stmts[0].Cmd != nil // $(<file) is bash's
	case *syntax.SglQuoted:
		return !n.Dollar
	case *syntax.DblQuoted:
		return !n.Dollar
	case *syntax.BinaryCmd:
		return n.Op != syntax.PipeAll
	case *syntax.Assign:
		return !n.Append && n.Index == nil
	case *syntax.Redirect:
		return inList(n.Op.String(), " < > >> ") && n.N == nil && !strings.Contains(d.source(n), "/dev/") ||
			slices.Contains([]string{"2>&1", ">&2", "1>&2", ">/dev/null", "> /dev/null", "2>/dev/null"}, d.source(n))
	case *syntax.ParamExp:
		return n.Param != nil && !n.Excl && n.Index == nil && n.Slice == nil && n.Repl == nil && n.Exp == nil &&
			!inList(n.Param.Value, bashVariables) && !strings.HasPrefix(n.Param.Value, "BASH")
	case *syntax.CallExpr:
		if len(n.Args) == 0 {
			return true
		}
		name := n.Args[0].Lit()
		if inList(name, alsoPrograms) { // sh's echo would rewrite the backslashes in a value
			return name == "echo" && !strings.ContainsAny(d.source(n), "$`\\-*?")
		}
		return name != "" && (!inList(name, builtins) || inList(name, portable) && !strings.Contains(d.source(n), " -"))
	}
	return false
}

func (d *parsedLine) source(n syntax.Node) string {
	to := min(int(n.End().Offset()), len(d.text))
	return d.text[min(int(n.Pos().Offset()), to):to]
}

// hasAmpersand reports whether a line may start something in the background.
func hasAmpersand(line string) bool {
	return strings.Count(line, "&") > 2*strings.Count(line, "&&")+strings.Count(line, ">&")
}

// A system finds the programs and shell functions that a command's environment offers.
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
	const maxCached = 1024
	if strings.Contains(name, "/") {
		return name
	}
	if path, ok := s.found[name]; ok {
		return path
	}
	search := cmp.Or(s.getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
	for folder := range strings.SplitSeq(search, ":") {
		if path := filepath.Join(absolute(s.dir, folder), name); isProgram(path) {
			if len(s.found) < maxCached {
				s.found[name] = path
			}
			return path
		}
	}
	return ""
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (s *system) has(name string) bool {
	if strings.Contains(name, "/") {
		return isProgram(absolute(s.dir, name))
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

// locate is find for a program that must be there.
func (s *system) locate(name string) (string, error) {
	if path := s.find(name); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("cannot run %q: it is not on the PATH; a program in the config's folder is written ./NAME", name)
}
