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
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/ui/report"
	"github.com/farmrun/farmrun/internal/ui/status"
)

// These commands only read what is stored. Those that change it are in forget.go.

// withSweep is withStore for a command that shows what the config asks for, whichever sweep ran last.
func withSweep(cmd *cobra.Command, do func(context.Context, *config.Config, store.Store) error) *cobra.Command {
	return withStore(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		asked, err := sweep.New(cfg)
		if err == nil {
			defer asked.Close()
			return do(ctx, cfg, campaign.Under(st, cfg, asked))
		}
		if _, absent := st.Campaign(ctx); absent != nil {
			return err
		}
		notice(fmt.Sprintf("going by the sweep as it last ran, since the config's cannot be made: %v", err)) // results outlive their inputs
		return do(ctx, cfg, campaign.Under(st, cfg, nil))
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
	return withSweep(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		s, err := status.Read(ctx, cfg, st)
		if err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(os.Stdout).Encode(s)
		}
		request := run.Request{Config: cfg.Show(cfg.Path)}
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
	return withSweep(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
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
	paths := append(output.SinkFiles(cfg), cfg.Path, cfg.Table.Path, cfg.Commands, strings.TrimPrefix(cfg.Store, "sqlite:"))
	for _, param := range cfg.Params {
		if param.Kind == config.Lines {
			paths = append(paths, param.Path)
		}
	}
	for _, shared := range cfg.Shared {
		paths = append(paths, shared.Path)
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
	return withSweep(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		switch {
		case *serve && *path != "":
			return errors.New("--serve writes no file; leave out -o or --serve")
		case *serve:
			return serveReport(ctx, cfg, st, *port)
		case *port != 0:
			return errors.New("--port is for a live page; add --serve")
		}
		return writeReport(ctx, cfg, st, *path)
	})
}

func writeReport(ctx context.Context, cfg *config.Config, st store.Store, path string) error {
	page, err := report.Page(ctx, cfg, st)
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

func serveReport(ctx context.Context, cfg *config.Config, st store.Store, port uint16) error {
	ctx, cancel := signal.NotifyContext(ctx, protocol.StopSignals...)
	defer cancel()
	server, err := report.Listen(cfg, st, port)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Println(server.URL())
	fmt.Fprintf(os.Stderr, "Open that address; Ctrl-C ends it. From another machine, first run: ssh -N -L %d:127.0.0.1:%[1]d %s\n", server.Port(), host)
	return server.Serve(ctx)
}
