package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/run"
)

// maxJobs is the largest index of an array under Slurm's default MaxArraySize.
const maxJobs = 1000

func submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit CONFIG --jobs N [-- SBATCH FLAGS]",
		Short: "Submit Slurm jobs that share a campaign, and requeue until it is done",
		Long: `Checks the campaign, and submits an array of N Slurm jobs that each run farmrun --join. A job goes
back into the queue while tasks are left, and the one that ends the campaign cancels those that wait.
The store must be PostgreSQL. The flags after -- give each job's size and time.`,
		Example: `  farmrun submit sweep.yaml --jobs 20 -- --ntasks=16 --time=02:00:00
  farmrun submit sweep.yaml --jobs 20 --print > sweep.sbatch`,
		ValidArgsFunction: completeConfig,
	}
	request, set := run.SubmitRequest{Flags: run.Flags{Request: run.NewRequest()}}, cmd.Flags()
	set.SortFlags = false
	set.IntVar(&request.Jobs, "jobs", 0, "submit `N` jobs")
	set.BoolVar(&request.Print, "print", false, "only show the jobs' script")
	request.AddOverrides(set)
	set.StringVar(&request.Stage, "stage", "", "run only the stage with this `NAME`, and those that it comes from")
	set.BoolVar(&request.RetryFailed, "retry-failed", false, "run the tasks that have failed again, in each job until its first requeue")
	set.IntVarP(&request.Ranks, "np", "n", 0, "`N` ranks in each job, the master included; also -np (default: fill the job)")
	set.StringVar(&request.Launcher, "launcher", "", "the MPI launcher's `PROGRAM`, or local for no MPI (default: search)")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w\nFlags for sbatch go after --", run.FlagError(set, err))
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		args, err := request.Operands(set)
		switch {
		case err != nil:
			return err
		case len(args) != 1:
			return errors.New("name one config file, as in `farmrun submit config.yaml --jobs 4`; flags for sbatch go after --")
		case !set.Changed("jobs"):
			return errors.New("say how many jobs to submit, as in --jobs 4")
		case request.Jobs < 1 || request.Jobs > maxJobs:
			return fmt.Errorf("--jobs is %d, and must be from 1 to %d; for more cores, make each job larger, as with `-- --nodes=4`", request.Jobs, maxJobs)
		}
		request.Config = args[0]
		request.SbatchFlags = request.LauncherArgs
		return exitCode(run.Submit(cmd.Context(), &request))
	}
	return cmd
}
