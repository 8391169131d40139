package main

import (
	"context"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
)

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
	return withStore(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		if o.Path != "" { // so that an interrupted export removes its half-written file
			var cancel context.CancelFunc
			ctx, cancel = signal.NotifyContext(ctx, protocol.StopSignals...)
			defer cancel()
		}
		o.Protected = protected(cfg)
		_, err := output.Export(ctx, st, o, os.Stdout)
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
