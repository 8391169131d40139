// Package logs shows what tasks printed, as far as that was kept.
package logs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/folder"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/status"
	"github.com/farmrun/farmrun/internal/value"
)

// Counts are the tasks that were shown.
type Counts struct {
	Tasks     int64
	Functions int64 // those that succeeded and are no commands, so that nothing was kept
}

// Write shows the failed tasks or, given conditions, all the tasks that meet them. It passes over
// the stages that lack one of their columns.
func Write(ctx context.Context, out io.Writer, sources []status.Source, where []store.Condition) (n Counts, err error) {
	sources, err = having(ctx, sources, where)
	if err != nil {
		return n, err
	}
	buffered := bufio.NewWriter(out)
	queries := []store.Query{{Failures: true, Where: where}}
	if where != nil {
		queries = append(queries, store.Query{Where: where, Stderr: true, Only: func(c *store.Column) bool {
			return c.Param || c.Name == "stdout" || c.Name == folder.Column
		}})
	}
	for _, source := range sources {
		for _, q := range queries {
			err := status.EachRow(ctx, source, q, func(t *store.Table, r *store.Row) error {
				if n.Tasks > 0 {
					fmt.Fprintln(buffered)
				}
				n.Tasks++
				if !q.Failures && !ofCommands(source.Config, t) {
					n.Functions++
				}
				writeTask(buffered, source, t, r)
				return buffered.Flush()
			})
			if err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

// ofCommands also knows a table of format 1, which has no measures, and may be read with no config.
func ofCommands(cfg *config.Config, t *store.Table) bool {
	return t.Measured || cfg.RunsCommands() || slices.ContainsFunc(t.Columns, isStdout)
}

func isStdout(c store.Column) bool { return c.Name == "stdout" && !c.Param && c.Type == value.Text }

func having(ctx context.Context, sources []status.Source, where []store.Condition) (chosen []status.Source, err error) {
	for _, source := range sources {
		c, failed := source.Store.Campaign(ctx)
		if errors.Is(failed, store.ErrNoCampaign) {
			continue
		} else if failed != nil {
			return nil, failed
		}
		missing := store.CheckColumns(c, where)
		if missing == nil {
			chosen = append(chosen, source)
		}
		err = cmp.Or(err, missing)
	}
	if chosen == nil {
		return nil, cmp.Or(err, store.ErrNoCampaign)
	}
	return chosen, nil
}

func writeTask(out io.Writer, source status.Source, t *store.Table, r *store.Row) {
	f, took := r.Failure, event.Duration(event.Seconds(r.Seconds))
	title := console.Brief(source.Describe(t, r))
	printed, dir := f.Stderr, f.Out
	if f.Kind != "" {
		fmt.Fprintf(out, "== %s: failed after %s on %s (%s)\n", title, took, console.Brief(cmp.Or(f.Host, "the store")), console.Brief(string(f.Kind)))
		writeText(out, strings.NewReader(f.Error))
	} else {
		fmt.Fprintf(out, "== %s: done in %s\n", title, took)
		printed, dir = keptOf(t, r)
	}
	if dir != "" {
		fmt.Fprintln(out, "its files:", console.Printable(source.Config.ShowFolder(dir)))
	}
	if !writeFiles(out, source.Config, dir) {
		writeText(out, strings.NewReader(printed))
	}
}

// keptOf returns what a result holds of its command's streams, and its folder.
func keptOf(t *store.Table, r *store.Row) (printed, dir string) {
	if r.Usage.Stderr != "" {
		printed = "[the end of stderr]\n" + r.Usage.Stderr
	}
	for i, c := range t.Columns {
		switch text := string(r.Cells[i].Data()); {
		case c.Param || text == "":
		case c.Name == folder.Column:
			dir = text
		case isStdout(c):
			printed = "[stdout]\n" + text + "\n" + printed
		}
	}
	return printed, dir
}

// writeFiles shows the whole streams, and reports whether `logs: true` has kept them where this host sees them.
func writeFiles(out io.Writer, cfg *config.Config, dir string) (found bool) {
	if !cfg.Logs || dir == "" {
		return false
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(cfg.Dir, dir)
	}
	for _, stream := range []string{"stdout", "stderr"} {
		f, err := os.Open(filepath.Join(dir, stream+".log"))
		if err != nil {
			continue
		}
		found = true
		text := bufio.NewReader(f)
		if _, err := text.Peek(1); err == nil {
			fmt.Fprintf(out, "[%s]\n", stream)
			writeText(out, text)
		}
		_ = f.Close()
	}
	return found
}

// colours matches the escape codes that programs print on purpose. Printable disarms any other.
var colours = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`) })

// writeText ends in a whole line. What a progress bar has drawn over becomes lines of its own.
func writeText(out io.Writer, text io.Reader) {
	lines, ends := bufio.NewReaderSize(text, 64<<10), strings.NewReplacer("\r\n", "\n", "\r", "\n")
	ended := true
	for err := error(nil); err == nil || errors.Is(err, bufio.ErrBufferFull); {
		var line []byte
		line, err = lines.ReadSlice('\n')
		if plain := console.Printable(ends.Replace(colours().ReplaceAllString(string(line), ""))); plain != "" {
			fmt.Fprint(out, plain)
			ended = strings.HasSuffix(plain, "\n")
		}
	}
	if !ended {
		fmt.Fprintln(out)
	}
}
