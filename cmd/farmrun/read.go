package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/logs"
	"github.com/farmrun/farmrun/internal/ui/report"
	"github.com/farmrun/farmrun/internal/ui/status"
	"github.com/farmrun/farmrun/internal/ui/watch"
)

// These commands only read what is stored. Those that change it are in forget.go.

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status CONFIG | STORE",
		Short: "Show progress, running tasks, failures and the best task",
		Example: `  farmrun status sweep.yaml --watch                      a live screen, until the campaign ends
  farmrun status sweep.yaml --json | jq .left
  farmrun status --store postgres://db/lab --name sweep  with no config`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object; with --watch, one a line")
	live := cmd.Flags().BoolP("watch", "w", false, "keep showing it until the campaign ends; with no terminal, as plain lines")
	return withSources(cmd, func(ctx context.Context, sources []status.Source) error {
		read := status.ReadAll
		if *live {
			read = watchStatus(*asJSON)
		}
		s, err := read(ctx, sources)
		if err != nil || s == nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(os.Stdout).Encode(s)
		}
		if cfg := sources[0].Config; cfg.Path != "" {
			request := run.Request{Config: cfg.Show(cfg.Path), Stage: s.Stage}
			request.Overrides.Set, _ = cmd.Flags().GetStringArray("set")
			request.Overrides.Store, _ = cmd.Flags().GetString("store")
			s.Try = request.TryLine()
		}
		_, err = fmt.Print(s)
		return err
	})
}

// watchStatus returns a function like status.ReadAll that waits for the campaign's end. After a signal it gives no status.
func watchStatus(asJSON bool) func(context.Context, []status.Source) (*status.Status, error) {
	return func(ctx context.Context, sources []status.Source) (*status.Status, error) {
		ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		defer cancel()
		if asJSON || !console.IsTerminal(os.Stdout) {
			return watch.Run(ctx, sources, &watch.Lines{Out: os.Stdout, JSON: asJSON})
		}
		screen := watch.NewScreen(os.Stdout)
		defer screen.Close()
		return watch.Run(ctx, sources, screen)
	}
}

const whereUsage = "a `COMPARISON` of a parameter or result with a value; several mean all"

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs CONFIG | STORE",
		Short: "Show what the failed tasks printed, or those that you choose",
		Example: `  farmrun logs sweep.yaml                    the failed tasks
  farmrun logs sweep.yaml --where 'T = 2.5'  these, failed or not`,
	}
	texts := cmd.Flags().StringArray("where", nil, whereUsage)
	return withSources(cmd, func(ctx context.Context, sources []status.Source) error {
		conditions, err := store.ParseWhere(*texts...)
		if err != nil {
			return err
		}
		n, err := logs.Write(ctx, os.Stdout, sources, conditions)
		switch {
		case err != nil:
		case n.Tasks == 0 && conditions == nil:
			notice("no task has failed; --where shows others, and --where '_replicate >= 0' all")
		case n.Tasks == 0:
			notice("no finished task matches")
		case n.Functions > 0:
			notice("what a function or a resident program prints is kept only if its task fails; the rest went to the run's stderr")
		}
		return err
	})
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export CONFIG | STORE",
		Short: "Write parameters and results as flat rows",
		Example: `  farmrun export sweep.yaml > results.csv
  farmrun export sweep.yaml -o results.parquet
  farmrun export sweep.yaml --where 'T > 2' --columns T,energy
  farmrun export sweep.yaml --failed --format jsonl
  farmrun export sweep.db`,
	}
	var o output.ExportOptions
	flags := cmd.Flags()
	flags.StringVar(&o.Format, "format", "", "csv, jsonl or parquet (default: by the extension of -o, else csv)")
	flags.StringVarP(&o.Path, "output", "o", "", "write to this `FILE` in place of stdout")
	texts := flags.StringArray("where", nil, whereUsage)
	flags.StringSliceVar(&o.Columns, "columns", nil, "only the columns of these `NAMES`, with commas between, in this order")
	flags.BoolVar(&o.Failed, "failed", false, "the failures in place of the results")
	flags.BoolVar(&o.All, "all", false, "also the rows outside the sweep")
	flags.BoolVar(&o.Meta, "meta", false, "add the bookkeeping columns")
	flags.BoolVar(&o.Raw, "raw", false, "in CSV, do not guard text that a spreadsheet would take for a formula")
	flags.StringVar(&o.Function, "function", "", "under a driver, the function whose table to write")
	return withSources(cmd, func(ctx context.Context, sources []status.Source) error {
		cfg, st := sources[0].Config, sources[0].Store
		if len(sources) > 1 {
			_, err := cfg.Top().FindStage("")
			return err
		}
		var err error
		o.Where, err = store.ParseWhere(*texts...)
		if err != nil {
			return err
		} else if flags.Changed("columns") && len(o.Columns) == 0 {
			return errors.New("--columns names no column; write it as --columns T,energy")
		}
		if o.Path != "" { // so that an interrupted export removes its half-written file
			var cancel context.CancelFunc
			ctx, cancel = signal.NotifyContext(ctx, protocol.StopSignals...)
			defer cancel()
		}
		debug.SetGCPercent(25) // the heap is a few rows' buffers, which cost nothing to scan
		o.Protected = protected(cfg, o.Path)
		var results, failures int64
		o.LeftOut = &results
		if o.Failed {
			o.LeftOut = &failures
		}
		if _, err := output.Export(ctx, st, o, os.Stdout); err != nil {
			return err
		}
		for _, text := range status.Outside(results, failures) {
			notice("left out " + text)
		}
		stale, text, err := status.Stale(ctx, st)
		if stale > 0 {
			notice("the campaign has " + text)
		}
		return err
	})
}

// protected returns the campaign's own files, which no output may replace. With no config their
// folder is unknown, so each name is protected beside the output, as is any YAML file.
func protected(cfg *config.Config, output string) []string {
	paths := ownFiles(cfg)
	if cfg.Path == "" {
		for i, path := range paths {
			if path != "" {
				paths[i] = filepath.Join(filepath.Dir(output), filepath.Base(path))
			}
		}
		if ext := filepath.Ext(output); ext == ".yaml" || ext == ".yml" {
			paths = append(paths, output)
		}
	}
	return append(paths, strings.TrimPrefix(cfg.Store, "sqlite:"))
}

func ownFiles(cfg *config.Config) []string {
	paths := append(output.SinkFiles(cfg), cfg.Path)
	for _, part := range append([]*config.Config{cfg.Top()}, cfg.Top().Stages...) {
		paths = append(paths, part.Table.Path, part.Commands)
		for _, param := range part.Params {
			if param.Kind == config.Lines {
				paths = append(paths, param.Path)
			}
		}
		for _, shared := range part.Shared {
			paths = append(paths, shared.Path)
		}
	}
	return paths
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report CONFIG | STORE",
		Short: "Show a campaign in pictures, as one HTML page",
		Example: `  farmrun report sweep.yaml                  writes sweep.html
  farmrun report sweep.yaml -o today.html
  farmrun report sweep.yaml --serve          a live page, until Ctrl-C`,
	}
	path := cmd.Flags().StringP("output", "o", "", "write to this `FILE`, or - for stdout (default NAME.html)")
	serve := cmd.Flags().Bool("serve", false, "keep the page live on loopback, behind a secret URL")
	port := cmd.Flags().Uint16("port", 0, "with --serve, listen at this `PORT` (default: any free one)")
	return withSources(cmd, func(ctx context.Context, sources []status.Source) error {
		switch {
		case *serve && *path != "":
			return errors.New("--serve writes no file; leave out -o or --serve")
		case *serve:
			return serveReport(ctx, sources, *port)
		case *port != 0:
			return errors.New("--port is for a live page; add --serve")
		}
		return writeReport(ctx, sources, *path)
	})
}

func writeReport(ctx context.Context, sources []status.Source, path string) error {
	cfg := sources[0].Config
	if len(sources) > 1 {
		cfg = cfg.Top()
	}
	page, err := report.Page(ctx, sources...)
	if err != nil {
		return err
	}
	switch path {
	case "-", "/dev/stdout":
		_, err = os.Stdout.Write(page)
		return err
	case "":
		path = file.SafeName(cfg.Name) + ".html"
	}
	if err := report.Save(path, page, protected(cfg, path)); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "wrote", path)
	return nil
}

func serveReport(ctx context.Context, sources []status.Source, port uint16) error {
	ctx, cancel := signal.NotifyContext(ctx, protocol.StopSignals...)
	defer cancel()
	server, err := report.Listen(port, sources...)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Println(server.URL())
	fmt.Fprintf(os.Stderr, "Open that address; Ctrl-C ends it. From another machine, first run: ssh -N -L %d:127.0.0.1:%[1]d %s\n", server.Port(), host)
	return server.Serve(ctx)
}
