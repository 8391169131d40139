package command

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/value"
)

// Show writes what an attempt would run: its folder, its own variables, its command and its templates.
func (c *Command) Show(to io.Writer, t *task.Context, params value.Value) error {
	a := newAttempt(t, params)
	a.folders = folders{scratch: folder.ScratchName(c.spec.Dir, c.system.getenv("TMPDIR")),
		checkpoint: t.Folders.CheckpointFor(t.ID, t.From), unpublished: t.Folders.Unpublished(t.Rank, t.ID)}
	a.folders.rows = a.folders.scratch + rowsExtension
	argv, err := c.arguments(a)
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintln(&b, Quote("cd", c.workingFolder(a)))
	for _, entry := range c.environment(a) {
		if name, text, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "FARM_TASK_") || name == "OMP_NUM_THREADS" ||
			c.launches(a) && slices.Contains(c.spec.Launcher.Env, entry) {
			fmt.Fprintf(&b, "export %s=%s\n", name, Quote(text))
		}
	}
	fmt.Fprintln(&b, Quote(argv...))
	for i, template := range c.spec.Templates {
		fmt.Fprintf(&b, "\n==> %s <==\n%s", template.Name, a.fillText(c.templates[i], nil))
	}
	_, err = io.WriteString(to, b.String())
	return err
}

// Quote returns words as a shell line.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i], _ = syntax.Quote(word, syntax.LangBash) // which fails only for NUL
	}
	return strings.Join(quoted, " ")
}
