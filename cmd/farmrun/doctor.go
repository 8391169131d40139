package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/run/doctor"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [-np N] [CONFIG] [-- LAUNCHER FLAGS]",
		Short: "Test the MPI installation, the network and the store",
		Long: `Launches ranks as a run would, tests them and the links between their hosts, and ends with a
verdict that can be sent to an administrator. With CONFIG it also tests the campaign's files and
store, and changes nothing in them.

Exit codes: 0 no fault; 1 a fault; 2 the call or the config is wrong; 75 stopped by a signal.`,
		Example: `  farmrun doctor                                        this host, or the batch job
  farmrun doctor -np 8 sweep.yaml -- --hostfile hosts   those hosts, and the store`,
		ValidArgsFunction: completeConfig,
	}
	var options doctor.Options
	request, set := run.NewRequest(), cmd.Flags()
	set.SortFlags = false
	set.IntVarP(&options.Ranks, "np", "n", 0, "`N` ranks; also -np (default: as many as a run would have)")
	request.AddOverrides(set)
	set.StringVar(&options.Launcher, "launcher", "", "the MPI launcher's `PROGRAM`, or local to test only the campaign (default: search)")
	set.DurationVar(&options.Deadline, "deadline", clock.Silence, "the `TIME` that each check may take")
	probe := set.BytesHex(doctor.ProbeFlag, nil, "")
	set.Lookup(doctor.ProbeFlag).Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*probe) > 0 {
			return doctor.Probe(*probe)
		}
		if err := finishDoctorOptions(cmd, args, &request, &options); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		healthy, err := doctor.Run(ctx, options, os.Stdout)
		switch {
		case ctx.Err() != nil:
			notice("stopped before a verdict")
			return exitCode(event.ExitStopped)
		case err == nil && !healthy:
			return exitCode(event.ExitFailed)
		default:
			return err
		}
	}
	return cmd
}

func finishDoctorOptions(cmd *cobra.Command, args []string, request *run.Request, o *doctor.Options) (err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, o.LauncherArgs = args[:dash], args[dash:]
	}
	switch job, launched := mpi.Launched(); {
	case launched && (job.Size > 1 || job.Rank > 0):
		return errors.New("the doctor launches its own ranks; start it once, as in `farmrun doctor --launcher srun -- FLAGS`")
	case len(args) > 1:
		return errors.New("name one config file at most; flags for the launcher go after --")
	case cmd.Flags().Changed("np") && o.Ranks < 1:
		return fmt.Errorf("-np is %d, and must be at least 1", o.Ranks)
	case o.Deadline < 100*time.Millisecond || o.Deadline > 24*time.Hour:
		return fmt.Errorf("--deadline is %s, and must be from 100ms to 24h", o.Deadline)
	case len(args) == 1:
		request.Config = args[0]
		o.Config, err = request.Load()
	case request.Overrides.Store != "" || len(request.Overrides.Set) > 0:
		return errors.New("--store and --set change a config, so name one")
	}
	return err
}
