package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status CONFIG",
		Short: "Show progress and failures, during a run or after it",
		Example: `  farmrun status sweep.yaml
  farmrun status sweep.yaml --json | jq .left`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	return withStore(cmd, func(ctx context.Context, cfg *config.Config, st store.Store) error {
		s, err := status.Read(ctx, cfg, st)
		if err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(os.Stdout).Encode(s)
		}
		_, err = fmt.Print(s)
		return err
	})
}
