package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/ui/report"
	"github.com/farmrun/farmrun/internal/ui/status"
)

// These commands only read what is stored. Those that change it are in forget.go.

// withSweeps is withStores for a command that shows what the config asks for, whichever sweep ran last.
func withSweeps(cmd *cobra.Command, do func(context.Context, []status.Source) error) *cobra.Command {
	return withStores(cmd, func(ctx context.Context, sources []status.Source) error {
		for i, s := range sources {
			asked, err := sweep.New(s.Config)
			if err == nil {
				defer asked.Close()
			} else if _, absent := s.Store.Campaign(ctx); absent != nil {
				return err
			} else {
				notice(fmt.Sprintf("going by the sweep as it last ran, since the config's cannot be made: %v", err)) // results outlive their inputs
			}
			sources[i].Store = campaign.Under(s.Store, s.Config, asked)
		}
		return do(ctx, sources)
	})
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status CONFIG",
		Short: "Show progress and failures, during a run or after it",
		Example: `  farmrun status sweep.yaml
  farmrun status sweep.yaml --json | jq .left`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	return withSweeps(cmd, func(ctx context.Context, sources []status.Source) error {
		s, err := status.ReadAll(ctx, sources)
		if err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(os.Stdout).Encode(s)
		}
		cfg := sources[0].Config
		request := run.Request{Config: cfg.Show(cfg.Path), Stage: s.Stage}
		request.Overrides.Set, _ = cmd.Flags().GetStringArray("set")
		request.Overrides.Store, _ = cmd.Flags().GetString("store")
		s.Try = request.TryLine()
		_, err = fmt.Print(s)
		return err
	})
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export CONFIG",
		Short: "Write parameters and results as flat rows",
		Example: `  farmrun export sweep.yaml > results.csv
  farmrun export sweep.yaml -o results.parquet
  farmrun export sweep.yaml --failed --format jsonl`,
	}
	var o output.ExportOptions
	flags := cmd.Flags()
	flags.StringVar(&o.Format, "format", "", "csv, jsonl or parquet (default: by the extension of -o, else csv)")
	flags.StringVarP(&o.Path, "output", "o", "", "write to this `FILE` in place of stdout")
	flags.BoolVar(&o.Failed, "failed", false, "the failures in place of the results")
	flags.BoolVar(&o.All, "all", false, "also the rows outside the sweep")
	flags.BoolVar(&o.Meta, "meta", false, "add the bookkeeping columns")
	flags.BoolVar(&o.Raw, "raw", false, "in CSV, do not guard text that a spreadsheet would take for a formula")
	flags.StringVar(&o.Function, "function", "", "under a driver, the function whose table to write")
	return withSweeps(cmd, func(ctx context.Context, sources []status.Source) error {
		cfg, st := sources[0].Config, sources[0].Store
		if len(sources) > 1 {
			_, err := cfg.Top().FindStage("")
			return err
		}
		if o.Path != "" { // so that an interrupted export removes its half-written file
			var cancel context.CancelFunc
			ctx, cancel = signal.NotifyContext(ctx, protocol.StopSignals...)
			defer cancel()
		}
		debug.SetGCPercent(25) // the heap is a few rows' buffers, which cost nothing to scan
		o.Protected = protected(cfg)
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

// protected returns the campaign's own files, which no output may replace.
func protected(cfg *config.Config) []string {
	paths := append(output.SinkFiles(cfg), cfg.Path, strings.TrimPrefix(cfg.Store, "sqlite:"))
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
		Use:   "report CONFIG",
		Short: "Show a campaign in pictures, as one HTML page",
		Example: `  farmrun report sweep.yaml                  writes sweep.html
  farmrun report sweep.yaml -o today.html
  farmrun report sweep.yaml --serve          a live page, until Ctrl-C`,
	}
	path := cmd.Flags().StringP("output", "o", "", "write to this `FILE`, or - for stdout (default NAME.html)")
	serve := cmd.Flags().Bool("serve", false, "keep the page live on loopback, behind a secret URL")
	port := cmd.Flags().Uint16("port", 0, "with --serve, listen at this `PORT` (default: any free one)")
	return withSweeps(cmd, func(ctx context.Context, sources []status.Source) error {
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
	if err := report.Save(path, page, protected(cfg)); err != nil {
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
