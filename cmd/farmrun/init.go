package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/farmrun/farmrun/internal/ui/scaffold"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Make a new campaign that runs as it is",
		Example: `  farmrun init walk             tasks are a Go function
  farmrun init walk --command   tasks are a command, in any language`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	command := cmd.Flags().Bool("command", false, "run a command for each task, in place of a Go function")
	source := cmd.Flags().String("source", "", "build against farmrun's source in this `DIR` (default: found by itself)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case len(args) != 1 || args[0] == "":
			return errors.New("name one folder, as in `farmrun init walk`")
		case *command && *source != "":
			return errors.New("a command campaign needs no source; leave out --source")
		case *command:
			err = scaffold.Command(args[0])
		default:
			err = scaffold.Go(cmd.Context(), args[0], *source)
		}
		if err == nil {
			printNextSteps(args[0], !*command)
		}
		return err
	}
	return cmd
}

func printNextSteps(dir string, needsGo bool) {
	path := filepath.Join(dir, scaffold.Config)
	if quoted, err := syntax.Quote(path, syntax.LangBash); err == nil {
		path = quoted
	}
	fmt.Fprintf(os.Stderr, "Made a campaign in %s. Next:\n\n  farmrun %s\n  farmrun report %[2]s\n", dir, path)
	if _, err := exec.LookPath("go"); needsGo && err != nil {
		fmt.Fprintln(os.Stderr, "\nThe first of these needs Go, which is not on PATH; install it (module load go, say).")
	}
}
