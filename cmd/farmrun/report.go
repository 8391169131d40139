package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report CONFIG",
		Short: "Show a campaign in pictures, as one HTML page",
		Example: `  farmrun report sweep.yaml                  writes sweep.html
  farmrun report sweep.yaml -o today.html
  farmrun report sweep.yaml --serve          a live page, until Ctrl-C`,
	}
	output := cmd.Flags().StringP("output", "o", "", "write to this `FILE`, or - for stdout (default NAME.html)")
	serve := cmd.Flags().Bool("serve", false, "keep the page live on loopback, behind a secret URL")
	port := cmd.Flags().Uint16("port", 0, "with --serve, listen at this `PORT` (default: any free one)")
	return withStore(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		switch {
		case *serve && *output != "":
			return errors.New("--serve writes no file; leave out -o or --serve")
		case *serve:
			return serveReport(ctx, cfg, st, *port)
		case *port != 0:
			return errors.New("--port is for a live page; add --serve")
		}
		return writeReport(ctx, cfg, st, *output)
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
