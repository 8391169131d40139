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
  farmrun init walk --python    tasks are a Python function
  farmrun init walk --command   tasks are a command, in any language`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	python := cmd.Flags().Bool("python", false, "run a Python function for each task, in place of a Go function")
	command := cmd.Flags().Bool("command", false, "run a command for each task, in place of a Go function")
	source := cmd.Flags().String("source", "", "build against farmrun's source in this `DIR` (default: found by itself)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var needs string // a program
		switch {
		case len(args) != 1 || args[0] == "":
			return errors.New("name one folder, as in `farmrun init walk`")
		case *python && *command:
			return errors.New("a task is a Python function or a command; keep one of --python and --command")
		case (*python || *command) && *source != "":
			return errors.New("only a Go campaign needs the source; leave out --source")
		case *python:
			needs = "python3"
			err = scaffold.Python(args[0])
		case *command:
			err = scaffold.Command(args[0])
		default:
			needs = "go"
			err = scaffold.Go(cmd.Context(), args[0], *source)
		}
		if err == nil {
			printNextSteps(args[0], needs)
		}
		return err
	}
	return cmd
}

func printNextSteps(dir, needs string) {
	path := filepath.Join(dir, scaffold.Config)
	if quoted, err := syntax.Quote(path, syntax.LangBash); err == nil {
		path = quoted
	}
	fmt.Fprintf(os.Stderr, "Made a campaign in %s. Next:\n\n  farmrun %s\n  farmrun report %[2]s\n", dir, path)
	if _, err := exec.LookPath(needs); needs != "" && err != nil {
		fmt.Fprintf(os.Stderr, "\nThe first of these needs %s, which is not on PATH; install it, or load its module.\n", needs)
	}
}
