package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"

	"github.com/spf13/pflag"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/store"
)

// runOneOff is `farmrun -c`. It writes a config, so that every other command works on the campaign too.
func runOneOff(line string, flags *run.Flags, set *pflag.FlagSet) error {
	args, err := flags.Operands(set)
	if err != nil {
		return err
	}
	flags.Config, err = config.WriteOneOff(line, args)
	if err != nil {
		return err
	}
	cfg, err := flags.Load()
	if err != nil {
		return err
	}
	if cfg.Command.Line != line {
		return errors.New("-c gives the command, and so does FARM_COMMAND or --set command; remove one")
	}
	flags.AfterRun = func(code int, stdout io.Writer) error {
		if code == event.ExitRefused {
			return nil
		}
		if !flags.Quiet {
			notice("for status, export and forget, this campaign's config is " + flags.Config)
		}
		if code != event.ExitDone && code != event.ExitFailed && (code != event.ExitStopped || flags.Limit == 0) {
			return nil
		}
		if err := exportOneOff(cfg, stdout); err != nil {
			return fmt.Errorf("cannot print the results: %w; try `farmrun export %s`", err, flags.Config)
		}
		return nil
	}
	return exitCode(run.Start(nil, flags))
}

// exportOneOff goes by the sweep as it ran, since the tasks may have changed what a pattern matches.
func exportOneOff(cfg *config.Config, stdout io.Writer) error {
	ctx, cancel := signal.NotifyContext(context.Background(), protocol.StopSignals...)
	defer cancel()
	st, err := store.Open(ctx, cfg.Store, cfg.Name)
	if err != nil {
		return err
	}
	defer st.Close()
	_, err = output.Export(ctx, st, output.ExportOptions{}, stdout)
	return err
}
