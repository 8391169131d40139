package command

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// An interpreter is a program that parses some of its arguments as code, where our quoting cannot
// protect a value. Each field is a list for inList.
type interpreter struct {
	names  string
	code   string // the options that code follows
	valued string // the other options that take a value
}

const shells = " sh bash dash ash ksh mksh zsh csh tcsh fish shell " // the last for $SHELL

var interpreters = []interpreter{
	{shells, " -c ", " -o +o -O +O --rcfile --init-file "},
	{" python pypy ipython ", " -c ", " -W -X "},
	{" perl ruby lua ", " -e -E ", " -I -r "},
	{" node julia ", " -e -E --eval --print ", " -t -p --threads "},
	{" R Rscript gnuplot ", " -e ", ""},
	{" php ", " -r ", " -d "},
	{" octave matlab ", " --eval -batch -r ", ""},
}

const (
	// wrappers run the program that a later argument names.
	wrappers = " command builtin exec env nice ionice nohup setsid stdbuf time timeout taskset numactl sudo sshpass xargs flock " +
		"srun mpirun mpiexec apptainer singularity "
	// codeTakers hand the value of -c, --command or --wrap to a shell, wherever that option stands.
	codeTakers = " su runuser sg flock script sbatch "
	// sshValued are the options of ssh that take a value.
	sshValued = " -B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w "
)

// programName returns python for /usr/bin/python3.12, and for $PYTHON.
func programName(word string) string {
	if strings.Contains(word, "$") && !strings.Contains(word, "/") {
		word = strings.ToLower(strings.Trim(word, `"${}`))
	}
	name := path.Base(word)
	if strings.HasPrefix(name, "mpirun.") || strings.HasPrefix(name, "mpiexec.") { // such as mpiexec.hydra
		return "mpirun"
	}
	return strings.TrimRight(name, "0123456789.")
}

// hasOption reports whether an argument is one of the options, or ends in one, as -uc does in -c.
func hasOption(arg, options string) bool {
	name, _, _ := strings.Cut(arg, "=")
	isCluster := len(arg) > 2 && arg[0] == '-' && !strings.ContainsFunc(arg[1:], func(r rune) bool { return !unicode.IsLetter(r) })
	return inList(name, options) || isCluster && inList("-"+arg[len(arg)-1:], options)
}

// findCode returns which of a call's words a second interpreter parses, and whether one parses stdin.
func findCode(words []string) (code []int, stdin bool) {
	for i, word := range words {
		name := programName(word)
		// A word such as eval is a program only at the start, and not in `train.py eval`.
		runs := i == 0 || inList(programName(words[0]), wrappers) && !slices.ContainsFunc(words[1:i], isScript)
		switch {
		case name == "eval" && (i == 0 || inList(words[i-1], " command builtin ")), name == "watch" && i == 0:
			return indexes(i+1, len(words)), false
		case name == "trap" && i == 0:
			return indexes(1, len(words)-1), false
		case inList(name, " ssh rsh ") && runs:
			start := skipOptions(words, skipOptions(words, i+1, sshValued)+1, sshValued)
			_, stdin = findCode(words[min(start, len(words)):])
			return indexes(start, len(words)), stdin || start >= len(words)
		case inList(name, codeTakers) && runs:
			for j := i + 1; j < len(words); j++ {
				if inList(words[j-1], " -c --command --wrap ") || strings.HasPrefix(words[j], "--wrap=") || strings.HasPrefix(words[j], "--command=") {
					code = append(code, j)
				}
			}
		}
		for _, in := range interpreters {
			if inList(name, in.names) {
				found, reads := in.findCode(words, i+1)
				code = append(code, found...)
				stdin = stdin || reads && runs
			}
		}
	}
	return code, stdin
}

func isScript(word string) bool { return inList(path.Ext(word), " .py .sh .R .pl .jl ") }

// findCode reads the interpreter's own arguments, which start at words[i] and end with a script's name.
func (in interpreter) findCode(words []string, i int) (code []int, stdin bool) {
	if in.names == shells { // -c takes no value: it makes the first operand code
		operand := skipOptions(words, i, in.valued)
		has := func(letter string) bool {
			return slices.ContainsFunc(words[i:operand], func(w string) bool {
				return strings.HasPrefix(w, "-") && !strings.HasPrefix(w, "--") && strings.Contains(w, letter)
			})
		}
		if has("c") {
			return indexes(operand, min(operand+1, len(words))), false
		}
		return nil, operand == len(words) || has("s")
	}
	for ; i < len(words) && strings.HasPrefix(words[i], "-") && words[i] != "-"; i++ {
		switch word := words[i]; {
		case hasOption(word, in.code) && !strings.Contains(word, "="):
			i++
			code = append(code, indexes(i, min(i+1, len(words)))...)
			if in.code == " -c " {
				return code, false // Python leaves the rest to that code
			}
		case hasOption(word, in.code) || inList(word[:2], in.code):
			code = append(code, i)
		case inList(word, in.valued):
			i++
		}
	}
	return code, code == nil && (i >= len(words) || words[i] == "-")
}

// skipOptions returns the index of the first operand from words[i] on, or len(words).
func skipOptions(words []string, i int, valued string) int {
	for ; i < len(words) && strings.IndexAny(words[i], "-+") == 0; i++ {
		if hasOption(words[i], valued) {
			i++
		}
	}
	return min(i, len(words))
}

func indexes(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}

// outline returns a template's text, with a NUL for each placeholder.
func (t template) outline() string { return strings.Join(t.texts, "\x00") }

func outlines(args []template) (words []string) {
	for _, arg := range args {
		words = append(words, arg.outline())
	}
	return words
}

// texts returns the outline of each word, or its source where a shell must expand it.
func (d *parsedLine) texts(words []*syntax.Word) (texts []string) {
	for _, word := range words {
		t := literal("")
		plain := d.flatten(&t, word.Parts, false)
		if !plain {
			t = literal(d.source(word))
		}
		texts = append(texts, t.outline())
	}
	return texts
}

// markCodeInList marks the placeholders of a list that stand in a second interpreter's code.
func markCodeInList(args []template) {
	code, _ := findCode(outlines(args))
	for _, i := range code {
		for j := range args[i].placeholders {
			args[i].placeholders[j].inCode = true
		}
	}
}

// markCode does the same for a line.
func (d *parsedLine) markCode() {
	mark := func(n syntax.Node) {
		for i, span := range d.spans {
			if span[1] > offset(n.Pos()) && span[0] < offset(n.End()) {
				d.line.placeholders[i].inCode = true
			}
		}
	}
	markInput := func(s *syntax.Stmt) {
		for _, r := range s.Redirs {
			if r.Hdoc != nil {
				mark(r.Hdoc)
			} else if r.Op == syntax.WordHdoc {
				mark(r.Word)
			}
		}
	}
	writers := map[*syntax.Stmt]*syntax.Stmt{} // by the statement that reads the pipe
	for n := range syntax.Preorder(d.file) {
		s, ok := n.(*syntax.Stmt)
		if !ok {
			continue
		}
		if isPipeline(s.Cmd) {
			pipeline := s.Cmd.(*syntax.BinaryCmd)
			writers[pipeline.Y] = pipeline.X
		}
		call, ok := s.Cmd.(*syntax.CallExpr)
		if !ok {
			continue
		}
		code, stdin := findCode(d.texts(call.Args))
		for _, i := range code {
			mark(call.Args[i])
		}
		if !stdin {
			continue
		}
		markInput(s)
		if writer := writers[s]; writer != nil {
			markInput(writer)
			if call, ok := writer.Cmd.(*syntax.CallExpr); ok && inList(programOf(call), " echo printf ") {
				mark(call)
			}
		}
	}
}

// checkCode refuses a value that a second interpreter would split, expand or run.
func (ph placeholder) checkCode(text string) error {
	if !ph.inCode || ph.asCode || text != "" && !strings.ContainsFunc(text, isSpecial) {
		return nil
	}
	return fmt.Errorf(`%s is %.40q, which is no plain word, but stands in code that a second interpreter parses; `+
		`pass it as an argument, as in sh -c '... "$1"' sh %[1]s, or write %[3]s:code} to have it parsed`,
		ph.typed, text, strings.TrimSuffix(ph.typed, "}"))
}

func isSpecial(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("_-+.,/:=@%", r)
}
