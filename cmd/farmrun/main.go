// Farmrun runs a campaign of tasks over MPI, and stores each result exactly once.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

func main() {
	run.PlayRole(new(campaign.Program))
	root := rootCommand()
	root.SetArgs(run.Arguments())
	err := root.Execute()
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	} else if err != nil {
		os.Exit(run.Refuse(err))
	}
}

// An exitCode ends a command that has printed its own messages.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func rootCommand() *cobra.Command {
	flags := run.Flags{Request: run.NewRequest()}
	var line string
	root := &cobra.Command{
		Use:   "farmrun [-np N] CONFIG [-- LAUNCHER FLAGS]",
		Short: "Run a campaign of tasks over MPI, and store each result exactly once",
		Long: `Runs the campaign in CONFIG, or resumes it, and stores each result exactly once.

Exit codes: 0 all done; 1 some tasks failed; 2 nothing ran; 69 gave up, a person should look;
75 stopped, and the same command goes on; 76 other joined runs hold all that is left.`,
		Example: `  farmrun sweep.yaml                                   fill this host, or the batch job
  farmrun -np 64 sweep.yaml --store postgres://db/lab  63 workers, into PostgreSQL
  farmrun sweep.yaml --limit 10 --set params.size=16   a small pilot
  farmrun -np 8 sweep.yaml -- --hostfile hosts         flags for the launcher
  farmrun -c 'gzip -k {f}' 'f=*.fa'                    a command, with no config`,
		Version:           event.Version(),
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: completeConfig,
		SilenceUsage:      true,
		SilenceErrors:     true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("command") {
				return runOneOff(line, &flags, cmd.Flags())
			}
			if err := mistypedCommand(cmd, args); err != nil {
				return err
			}
			if err := flags.Finish(cmd.Flags()); err != nil {
				return err
			}
			return exitCode(run.Start(nil, &flags))
		},
	}
	flags.Add(root.Flags())
	root.Flags().StringVarP(&line, "command", "c", "", "run this shell `LINE` over the arguments NAME=VALUES, in place of a CONFIG, and print the export")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return run.FlagError(cmd.Flags(), err) })
	cobra.EnableCommandSorting = false
	addGroup(root, "Before a run:", initCommand(), checkCommand(), tryCommand(), doctorCommand())
	addGroup(root, "Run as many batch jobs:", submitCommand())
	addGroup(root, "See what is stored, with a config or with only the store:", listCommand(), statusCommand(), logsCommand(), exportCommand(), reportCommand())
	addGroup(root, "Remove what is stored:", forgetCommand(), dropCommand())
	root.AddCommand(schemaCommand())
	root.InitDefaultCompletionCmd(os.Args[1:]...)
	if completion, _, err := root.Find([]string{"completion"}); err == nil && completion != root {
		completion.Short, completion.Example = "Print the script that completes commands in a shell", "  farmrun completion bash > ~/.farmrun.bash"
	}
	cobra.AddTemplateFunc("firstExample", firstExample)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "{{.Short}}", "{{.Short}}{{firstExample .}}"))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// firstExample returns a line to follow a command's own in the list of commands.
func firstExample(cmd *cobra.Command) string {
	line, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
	line, _, _ = strings.Cut(line, "  ") // its explanation
	if line == "" {
		return ""
	}
	return fmt.Sprintf("\n%*s%s", cmd.NamePadding()+5, "", line)
}

func mistypedCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 || strings.ContainsAny(args[0], "./") || exists(args[0]) {
		return nil
	}
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	hint := cmp.Or(event.DidYouMean(args[0], names), "; to run a campaign, name only its config: `farmrun config.yaml`")
	return fmt.Errorf("%q is neither a command nor a config file%s", args[0], hint)
}

func completeConfig(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}

// withConfig makes cmd take one config and its overrides, and then do.
func withConfig(cmd *cobra.Command, do func(context.Context, *run.Request) error) *cobra.Command {
	request := run.NewRequest()
	request.AddOverrides(cmd.Flags())
	cmd.Flags().StringVar(&request.Stage, "stage", "", "the `NAME` of one of the campaign's stages")
	cmd.ValidArgsFunction = completeConfig
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one config file, as in `farmrun %s config.yaml`", cmd.Name())
		}
		request.Config = args[0]
		return do(cmd.Context(), &request)
	}
	return cmd
}

// withStores is withConfig for a command that changes what is stored.
func withStores(cmd *cobra.Command, do func(context.Context, []status.Source) error) *cobra.Command {
	return withConfig(cmd, func(ctx context.Context, request *run.Request) error {
		cfg, err := request.Load()
		if err != nil {
			return err
		}
		return openStores(ctx, cfg, request.Stage, do)
	})
}

// openStores gives do the campaign, or the stage that --stage names, or else all its stages.
func openStores(ctx context.Context, cfg *config.Config, stage string, do func(context.Context, []status.Source) error) (err error) {
	if stage != "" {
		cfg, err = cfg.FindStage(stage)
		if err != nil {
			return err
		}
	}
	var sources []status.Source
	for _, part := range cfg.Parts() {
		st, err := store.Open(ctx, part.Store, part.Name)
		if err != nil {
			return err
		}
		defer st.Close()
		sources = append(sources, status.Source{Config: part, Store: st})
	}
	err = do(ctx, sources)
	if errors.Is(err, store.ErrNoCampaign) {
		return fmt.Errorf("%s holds no campaign %q; run it first, or give the --store that it ran with", sources[0].Store, cfg.Name)
	}
	return err
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check CONFIG",
		Short: "Check a campaign without running it, and count its tasks",
		Example: `  farmrun check sweep.yaml
  farmrun check sweep.yaml --list | head`,
	}
	list := cmd.Flags().Bool("list", false, "print only each task's parameters, one JSON object a line")
	return withConfig(cmd, func(_ context.Context, request *run.Request) error { return exitCode(run.Check(request, *list)) })
}

func tryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try CONFIG",
		Short: "Run one task on the terminal, and store nothing",
		Example: `  farmrun try sweep.yaml
  farmrun try sweep.yaml --where 'T = 2.5 and size = 64'
  farmrun try sweep.yaml --print`,
	}
	where := cmd.Flags().StringArray("where", nil, "a `COMPARISON` that the task meets, of a parameter, _replicate or _id (default: the first task)")
	show := cmd.Flags().Bool("print", false, "only show the command, its variables and its filled templates")
	return withConfig(cmd, func(_ context.Context, request *run.Request) error {
		return exitCode(run.Try(run.TryRequest{Request: *request, Where: *where, Print: *show}))
	})
}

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
