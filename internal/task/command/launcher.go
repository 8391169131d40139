package command

import (
	"os"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/task/child"
	"github.com/farmrun/farmrun/internal/task/folder"
)

// launcherName is the same for all tasks and stands for several words. So it is replaced before
// the command is parsed, and all that knows of mpirun in a command holds for it too.
const launcherName = "{_mpirun}"

// A Launcher starts a task's MPI program on the slot's host.
type Launcher struct {
	Words []string // the program and its flags, none of which needs quotes
	Ranks int
	Env   []string // NAME=VALUE entries, which replace the slot's
	// Withheld are the prefixes of the slot's variables that would place the ranks as the farm's own are.
	Withheld []string
	// FolderVariables name a folder of the attempt's own, for the files that a killed job leaves,
	// and that launchers which start side by side would trip over.
	FolderVariables []string
}

// IsPlainWord reports whether text means the same to a shell with and without quotes.
func IsPlainWord(text string) bool { return !strings.ContainsFunc(text, isSpecial) }

// splitAtLauncher returns the text around each {_mpirun}. As with other names, $ or \ in front keeps it text.
func splitAtLauncher(text string) []string {
	var pieces []string
	for piece := range strings.SplitSeq(text, launcherName) {
		last := len(pieces) - 1
		if last >= 0 && (strings.HasSuffix(pieces[last], "$") || strings.HasSuffix(pieces[last], `\`)) {
			pieces[last] += launcherName + piece
		} else {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

func namesLauncher(text string) bool {
	return strings.Contains(text, launcherName) && len(splitAtLauncher(text)) > 1
}

func (l *Launcher) fill(text string) string {
	if l == nil {
		return text
	}
	return strings.Join(splitAtLauncher(text), strings.Join(l.Words, " "))
}

// Launched reports whether a line names {_mpirun}, or with no line, whether the command or a template
// does. It returns the word that follows as a path, which need not be a program's.
func (s *Spec) Launched(line string) (program string, found bool) {
	texts := []string{line}
	if line == "" {
		texts = []string{s.Line, strings.Join(s.Args, " ")}
		for _, t := range s.Templates {
			texts = append(texts, string(t.Text))
		}
	}
	i := slices.IndexFunc(texts, namesLauncher)
	if i < 0 {
		return "", false
	}
	words := strings.Fields(splitAtLauncher(texts[i])[1])
	if len(words) == 0 {
		return "", true
	}
	name := strings.ReplaceAll(strings.Trim(words[0], `"';`), "{_config}", s.Dir)
	if i := slices.IndexFunc(s.Inputs, func(in Input) bool { return "./"+in.Name == name }); i >= 0 {
		name = s.Inputs[i].Path
	}
	return absolute(s.Dir, newSystem(s.Dir, os.Environ()).find(name)), true
}

// fillLauncher leaves alone the slices that s shares with the spec that it is a copy of.
func (s *Spec) fillLauncher() {
	s.Line = s.Launcher.fill(s.Line)
	var args []string
	for _, arg := range s.Args {
		if arg == launcherName {
			args = append(args, s.Launcher.Words...)
		} else {
			args = append(args, s.Launcher.fill(arg))
		}
	}
	s.Args, s.Templates = args, slices.Clone(s.Templates)
	for i, t := range s.Templates {
		s.Templates[i].Text = []byte(s.Launcher.fill(string(t.Text)))
	}
}

// launches reports whether an attempt is an MPI job. Among the lines of a file, only some may be.
func (c *Command) launches(a *attempt) bool {
	return c.alwaysLaunches || c.spec.Launcher != nil && c.spec.FromParam && namesLauncher(a.params[c.line].String())
}

// makeLauncherFolder returns "" on a host with no such place, where the MPI chooses its own.
func makeLauncherFolder() string {
	dir := folder.ScratchName("", "/dev/shm")
	if os.Mkdir(dir, 0o700) != nil {
		return ""
	}
	return dir
}

// environment changes env in place.
func (l *Launcher) environment(env []string, dir string) []string {
	own := slices.Clone(l.Env)
	if dir != "" {
		own = append(own, child.Mark(dir))
		for _, name := range l.FolderVariables {
			own = append(own, name+"="+dir)
		}
	}
	replaced := slices.Clone(l.Withheld)
	for _, entry := range own {
		replaced = append(replaced, entry[:strings.IndexByte(entry, '=')+1])
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		return slices.ContainsFunc(replaced, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return append(env, own...)
}
