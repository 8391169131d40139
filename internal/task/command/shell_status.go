package command

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A shell's status is that of its last command, which hides a failure in a pipeline, on an earlier
// line, or in the background. The pieces below are put into the script to bring those out. They call
// no function of ours, since the user may export a function that holds them.
const (
	stopAtFailure = "set -e; "
	// afterList makes set -e stop at `cd a && b`, where by itself it looks only at b.
	afterList = ` || (exit "$?")`
	// afterPipeline differs from bash's own pipefail in that it passes over 141, a death by SIGPIPE.
	afterPipeline = `; _farm_status=$? _farm_all=("${PIPESTATUS[@]}"); for _farm_one in "${_farm_all[@]}"; do ` +
		`((_farm_status || _farm_one == 141)) || _farm_status=$_farm_one; done; ((!_farm_status)) || (exit "$_farm_status"); }`

	// _farm_jobs holds the code that waits for each background job; a plain wait would lose their statuses.
	clearJobs      = `_farm_jobs=; `
	afterJob       = ` _farm_jobs=${_farm_jobs-}"wait $! || "'_farm_status=$?;'; `
	afterTendedJob = ` _farm_jobs=${_farm_jobs-}"wait $! 2>/dev/null || :;"; `
	waitForJobs    = `_farm_status=$?; eval "${_farm_jobs-}"; exit "$_farm_status"`

	// conditions are the commands whose failure before && is an answer, as in `[ -e f ] && rm f`.
	conditions = " [ test true false grep egrep fgrep zgrep cmp diff command type which hash pgrep "
)

// A statusRewrite is what a line needs so that its status tells of every failure.
type statusRewrite struct {
	*parsedLine
	edits       []edit // insertions, in the order in which those at one offset must stand
	pipefail    bool
	stopsEarly  bool                 // the line has several lines
	waitingEnds map[syntax.Node]bool // the shell and subshells that end by starting a background job
	tendedUpTo  int                  // the offset of the last wait or kill; the jobs before it are the user's to judge

	hasPipeline bool // one that was rewritten
	needsBash   bool
}

func hasSeveralLines(text string) bool {
	return strings.Contains(strings.TrimSpace(strings.ReplaceAll(text, "\\\n", "")), "\n")
}

func (d *parsedLine) rewriteStatus(pipefail bool) *statusRewrite {
	r := &statusRewrite{parsedLine: d, pipefail: pipefail, stopsEarly: hasSeveralLines(d.text), waitingEnds: map[syntax.Node]bool{}}
	for n := range syntax.Preorder(d.file) {
		r.noteOwnHandling(n)
	}
	r.markIfEndsInJob(d.file, d.file.Stmts)
	if r.stopsEarly {
		r.insert(0, stopAtFailure)
	}
	path := []syntax.Node{nil}
	syntax.Walk(d.file, func(n syntax.Node) bool {
		if n == nil {
			r.leave(path[len(path)-1], path[len(path)-2])
			path = path[:len(path)-1]
			return true
		}
		if subst, ok := n.(*syntax.CmdSubst); ok {
			r.needsBash = r.needsBash || r.stopsEarly // sh would carry set -e into it
			if subst.Backquotes && strings.Contains(d.source(n), `\`) {
				return false // the parser's offsets do not count these backslashes
			}
		}
		r.enter(n, path[len(path)-1])
		path = append(path, n)
		return true
	})
	return r
}

// noteOwnHandling leaves to the user the statuses that the line looks after itself.
func (r *statusRewrite) noteOwnHandling(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.Lit:
		r.pipefail = r.pipefail && n.Value != "PIPESTATUS"
	case *syntax.CallExpr:
		switch programOf(n) {
		case "set":
			r.pipefail = r.pipefail && !slices.Contains(r.texts(n.Args), "pipefail")
		case "wait", "kill":
			r.tendedUpTo = offset(n.Pos())
		}
	}
}

func (r *statusRewrite) insert(at int, text string) { r.edits = append(r.edits, edit{at, at, text}) }

func (r *statusRewrite) enter(n, parent syntax.Node) {
	switch n := n.(type) {
	case *syntax.Subshell:
		if r.waitingEnds[n] {
			r.insert(offset(n.Lparen)+1, clearJobs)
		}
	case *syntax.Stmt:
		if r.waitingEnds[n] {
			r.insert(startOf(n), "{ "+clearJobs)
		}
		if r.pipefail && isPipeline(n.Cmd) && !isPipeline(parent) {
			r.insert(startOf(n), " { ")
			r.hasPipeline = true
			r.needsBash = true
		}
	}
}

func (r *statusRewrite) leave(n, parent syntax.Node) {
	switch n := n.(type) {
	case *syntax.File:
		if r.waitingEnds[n] {
			r.waitAfter(n.Stmts[len(n.Stmts)-1])
		}
	case *syntax.Subshell:
		if r.waitingEnds[n] {
			r.waitAfter(n.Stmts[len(n.Stmts)-1])
		}
	case *syntax.Stmt:
		r.leaveStatement(n, parent)
	}
}

// waitAfter puts the wait on the statement's own line, since the next may belong to a here-document.
func (r *statusRewrite) waitAfter(last *syntax.Stmt) {
	if last.Semicolon.IsValid() {
		r.insert(offset(last.Semicolon)+1, " "+waitForJobs+";")
		return
	}
	r.insert(endOf(last), "; "+waitForJobs)
}

func (r *statusRewrite) leaveStatement(s *syntax.Stmt, parent syntax.Node) {
	if r.pipefail && isPipeline(s.Cmd) && !isPipeline(parent) {
		r.insert(endOf(s), afterPipeline)
	}
	if r.waitingEnds[s] {
		r.insert(endOf(s), "; "+waitForJobs+"; }")
	}
	list, isList := s.Cmd.(*syntax.BinaryCmd)
	_, inner := parent.(*syntax.BinaryCmd)
	if r.stopsEarly && isList && !inner && list.Op == syntax.AndStmt && !asksQuestion(list.X) {
		r.insert(endOf(s), afterList)
	}
	if s.Background && len(r.waitingEnds) > 0 {
		text := afterJob
		if offset(s.Semicolon) < r.tendedUpTo {
			text = afterTendedJob
		}
		r.insert(offset(s.Semicolon)+1, text)
	}
}

// markIfEndsInJob reports whether the last thing that a shell's statements do may be to start a
// background job, and if so marks that shell as one that must wait.
func (r *statusRewrite) markIfEndsInJob(shell syntax.Node, body []*syntax.Stmt) bool {
	ends := r.endsInJob(body)
	if ends {
		r.waitingEnds[shell] = true
	}
	return ends
}

func (r *statusRewrite) endsInJob(body []*syntax.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	last := body[len(body)-1]
	var branches []bool
	switch c := last.Cmd.(type) {
	case *syntax.Subshell:
		return r.markIfEndsInJob(c, c.Stmts) || last.Background
	case *syntax.Block:
		branches = append(branches, r.endsInJob(c.Stmts))
	case *syntax.ForClause:
		branches = append(branches, r.endsInJob(c.Do))
	case *syntax.WhileClause:
		branches = append(branches, r.endsInJob(c.Do))
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			branches = append(branches, r.endsInJob(c.Then))
		}
	case *syntax.CaseClause:
		for _, item := range c.Items {
			branches = append(branches, r.endsInJob(item.Stmts))
		}
	case *syntax.BinaryCmd:
		if isPipeline(c) {
			return r.markIfEndsInJob(c.Y, []*syntax.Stmt{c.Y}) || last.Background
		}
		branches = append(branches, r.endsInJob([]*syntax.Stmt{c.Y}))
	}
	return last.Background || slices.Contains(branches, true)
}

// asksQuestion reports whether a statement before && has a command whose failure is an answer.
func asksQuestion(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		return true
	case *syntax.BinaryCmd:
		return s.Negated || asksQuestion(c.X) || asksQuestion(c.Y)
	case *syntax.Block:
		return s.Negated || slices.ContainsFunc(c.Stmts, asksQuestion)
	case *syntax.CallExpr:
		return s.Negated || inList(programOf(c), conditions)
	}
	return s.Negated
}

func isPipeline(n syntax.Node) bool {
	c, ok := n.(*syntax.BinaryCmd)
	return ok && (c.Op == syntax.Pipe || c.Op == syntax.PipeAll)
}

func programOf(call *syntax.CallExpr) string {
	if len(call.Args) == 0 {
		return ""
	}
	return call.Args[0].Lit()
}

func offset(p syntax.Pos) int { return int(p.Offset()) }

// startOf returns where a statement starts, after any !.
func startOf(s *syntax.Stmt) int {
	if c, ok := s.Cmd.(*syntax.BinaryCmd); ok {
		return startOf(c.X)
	}
	if s.Cmd == nil || len(s.Redirs) > 0 && s.Cmd.Pos().After(s.Redirs[0].Pos()) {
		return offset(s.Redirs[0].Pos())
	}
	return offset(s.Cmd.Pos())
}

// endOf returns where a statement ends, before any ; or &, and before the text of its here-documents.
func endOf(s *syntax.Stmt) (end int) {
	switch c := s.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		end = endOf(c.Y)
	default:
		end = offset(c.End())
	}
	for _, r := range s.Redirs {
		end = max(end, offset(r.Word.End()))
	}
	return end
}

// note returns what a failure should add, since the user may not expect it to be one.
func (r *statusRewrite) note() (note string) {
	if r.hasPipeline {
		note += "; any command of a pipeline counts, unless pipefail is false"
	}
	if r.stopsEarly {
		note += "; the command stops at the first line that fails, unless it has set +e"
	}
	return note
}
