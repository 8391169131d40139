package command

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func among(word, words string) bool { return word != "" && strings.Contains(words, " "+word+" ") }

const (
	// builtins have no program that does the same.
	builtins = " . : alias bg bind break builtin caller cd command compgen complete continue declare dirs disown enable " +
		"eval exec exit export fc fg getopts hash help history jobs kill let local logout mapfile popd pushd pwd read " +
		"readarray readonly return set shift shopt source suspend time times trap type typeset ulimit umask unalias unset wait "
	// portable are the builtins that behave alike in sh and bash.
	portable = " : cd exec exit pwd umask wait "
	// twofold are both builtins and programs, and sh's own are the poorest.
	twofold = " echo printf test [ "
	// bashVariables are set by bash alone.
	bashVariables = " RANDOM SRANDOM SECONDS HOSTNAME HOSTTYPE OSTYPE MACHTYPE UID EUID GROUPS PIPESTATUS LINENO SHLVL " +
		"EPOCHSECONDS EPOCHREALTIME FUNCNAME _ "
)

// words returns the line's words if a shell would do nothing but run them, or else nil.
func (d *draft) words() []template {
	if len(d.file.Stmts) != 1 || strings.ContainsAny(d.text, "\r\\") {
		return nil
	}
	s := d.file.Stmts[0]
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || s.Negated || s.Background || len(s.Redirs) > 0 || len(call.Assigns) > 0 {
		return nil
	}
	words := make([]template, len(call.Args))
	for i, arg := range call.Args {
		if words[i] = literal(""); !d.flatten(&words[i], arg.Parts, false) {
			return nil
		}
	}
	if len(words[0].holes) > 0 || among(words[0].texts[0], builtins) {
		return nil
	}
	return words
}

func (d *draft) flatten(t *template, parts []syntax.WordPart, quoted bool) bool {
	addText := func(text string) { t.texts[len(t.texts)-1] += text }
	addHole := func(i int) { t.texts, t.holes = append(t.texts, ""), append(t.holes, d.line.holes[i]) }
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
			before, i, rest, found := d.cutHole(part.Value)
			for addText(before); found; addText(before) {
				addHole(i)
				before, i, rest, found = d.cutHole(rest)
			}
		case *syntax.DblQuoted:
			if part.Dollar || !d.flatten(t, part.Parts, true) {
				return false
			}
		case *syntax.ParamExp:
			i, ok := d.hole(part)
			if !ok {
				return false
			}
			addHole(i)
		default:
			return false
		}
	}
	return true
}

// needsBash reports whether the line might mean something else to sh, which starts faster.
// Whatever is not known to be the same in both gets bash.
func (d *draft) needsBash() bool {
	for n := range syntax.Preorder(d.file) {
		if !d.isPortable(n) {
			return true
		}
	}
	return false
}

func (d *draft) isPortable(n syntax.Node) bool {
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
		return among(n.Op.String(), " < > >> ") && n.N == nil && !strings.Contains(d.source(n), "/dev/") ||
			slices.Contains([]string{"2>&1", ">&2", "1>&2", ">/dev/null", "> /dev/null", "2>/dev/null"}, d.source(n))
	case *syntax.ParamExp:
		return n.Param != nil && !n.Excl && n.Index == nil && n.Slice == nil && n.Repl == nil && n.Exp == nil &&
			!among(n.Param.Value, bashVariables) && !strings.HasPrefix(n.Param.Value, "BASH")
	case *syntax.CallExpr:
		if len(n.Args) == 0 {
			return true
		}
		name := n.Args[0].Lit()
		if among(name, twofold) { // sh's echo would rewrite the backslashes in a value
			return name == "echo" && !strings.ContainsAny(d.source(n), "$`\\-*?")
		}
		return name != "" && (!among(name, builtins) || among(name, portable) && !strings.Contains(d.source(n), " -"))
	}
	return false
}

func (d *draft) source(n syntax.Node) string {
	to := min(int(n.End().Offset()), len(d.text))
	return d.text[min(int(n.Pos().Offset()), to):to]
}

// hasAmpersand reports whether a line may start something in the background.
func hasAmpersand(line string) bool {
	return strings.Count(line, "&") > 2*strings.Count(line, "&&")+strings.Count(line, ">&")
}
