package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "schema",
		Short:             "Print the JSON Schema of a config, for editors",
		Example:           "  farmrun schema > farmrun.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(config.Schema())
			return err
		},
	}
}
