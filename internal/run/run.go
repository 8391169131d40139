// Package run gives each process of a run its role.
//
// The process that the user starts is the supervisor. It checks the campaign, starts a job
// of ranks through the MPI launcher, shows what rank 0 reports, and launches again if the
// job dies. Under the user's own launcher there is no supervisor, and rank 0 reports itself.
//
// What the supervisor decides is in three pure machines, each under a thin loop: stages.go and
// relaunch.go under supervisor.go, and deadlines.go under job.go.
package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/transport/mpi"
	"github.com/farmrun/farmrun/internal/ui/console"
	_ "github.com/farmrun/farmrun/sink/postgres" // registers itself
	_ "github.com/farmrun/farmrun/sink/sqlite"   // registers itself
	"github.com/farmrun/farmrun/worker"
)

// A supervisor starts a program with roleVariable set. Unlike a flag, it does not disturb a
// main that parses flags of its own before it calls farm.Main.
const (
	roleVariable = "FARMRUN_ROLE"
	roleCheck    = "check"
	roleRank     = "rank"
	roleLocal    = "local:" // and the number of ranks
	roleTry      = "try:"   // and a TryRequest in JSON
)

func init() { campaign.FindLauncher = launch.ForTasks }

func roleEnv(role string) []string { return []string{roleVariable + "=" + role} }

// PlayRole returns at once in a process that the user started. In one that farmrun started,
// it does that process's work and exits.
func PlayRole(program *campaign.Program) {
	worker.ServeIfTaskProcess(program.Functions)
	campaign.ServeIfDriverProcess(program)
	role := os.Getenv(roleVariable)
	if role == "" {
		return
	}
	_ = os.Unsetenv(roleVariable) // a task may itself run a farmrun program
	var ranks int
	var try TryRequest
	_, err := fmt.Sscanf(role, roleLocal+"%d", &ranks)
	switch {
	case err == nil:
		supervisedLocal(program, ranks)
		os.Exit(0)
	case strings.HasPrefix(role, roleTry) && json.Unmarshal([]byte(role[len(roleTry):]), &try) == nil:
		os.Exit(tryTask(program, try))
	case role == roleRank:
		os.Exit(supervisedRank(program))
	case role == roleCheck:
		os.Exit(supervisedCheck(program))
	}
	os.Exit(Refuse(fmt.Errorf("%s=%s is unknown to this program; rebuild it against the version of farmrun that starts it", roleVariable, role)))
}

// Main is the whole of a program's main, and returns the exit code.
func Main(program *campaign.Program) int {
	PlayRole(program)
	name := filepath.Base(os.Args[0])
	set := pflag.NewFlagSet(name, pflag.ContinueOnError)
	set.Usage = func() {}
	flags := Flags{Request: NewRequest()}
	flags.Add(set)
	err := set.Parse(Arguments())
	if errors.Is(err, pflag.ErrHelp) {
		fmt.Printf("Runs a farmrun campaign, or resumes it.\n\nUsage:\n  %[1]s [flags] CONFIG [-- LAUNCHER FLAGS]\n  mpirun -np N %[1]s [flags] CONFIG\n\nFlags:\n%s", name, set.FlagUsages())
		return event.ExitDone
	} else if err != nil {
		return Refuse(FlagError(set, err))
	}
	if err := flags.Finish(set); err != nil {
		return Refuse(err)
	}
	return Start(program, &flags)
}

// Start runs a campaign and returns the exit code. farmrun itself passes a nil program, and
// then runs the one that the config names.
func Start(program *campaign.Program, flags *Flags) int {
	launch.Prefer(flags.Launcher)
	job, launched := mpi.Launched()
	// One process under srun that asks for more ranks is there to launch them.
	if mpi.HostInitialised() || launched && flags.Launcher != "local" && (job.Size != 1 || flags.Ranks <= 1) {
		return launchedRank(program, flags)
	}
	if launched && job.Size > 1 {
		return Refuse(errors.New("--launcher local under mpirun or srun would run the campaign once for each rank; leave one of them out"))
	}
	s := newSupervisor(flags.Quiet)
	outcome := s.supervise(flags, program == nil)
	return showOutcome(s.console, flags, outcome, s.stdout.midLine)
}

// Refuse prints why nothing was done, and returns the exit code for that. Of the ranks under
// one launcher, only the first prints.
func Refuse(err error) int {
	if job, launched := mpi.Launched(); launched && job.Rank > 0 {
		time.Sleep(clock.Kill) // an exit would make the launcher kill the rank that prints
	} else {
		fmt.Fprintln(os.Stderr, "farmrun:", console.Printable(strings.TrimSpace(err.Error())))
	}
	return event.ExitRefused
}

// showOutcome returns the exit code. midLine says that stdout ends in the middle of a line.
func showOutcome(c *console.Console, flags *Flags, o event.Outcome, midLine bool) int {
	c.Try = flags.TryLine()
	c.Outcome(o)
	if flags.AfterRun != nil {
		if err := flags.AfterRun(o.Code, stdout); err != nil {
			fmt.Fprintln(os.Stderr, "farmrun:", console.Printable(err.Error()))
			o.Code = max(o.Code, event.ExitFailed)
		}
	}
	if flags.JSON && o.Code != event.ExitRefused {
		if midLine {
			fmt.Fprintln(stdout)
		}
		summary := struct {
			event.Summary
			Blocked *int64               `json:"blocked,omitempty"`
			Stages  []event.StageSummary `json:"stages,omitempty"`
		}{Summary: o.Summary, Stages: o.Stages}
		if o.Stages != nil {
			summary.Blocked = &o.Blocked
		}
		_ = json.NewEncoder(stdout).Encode(summary) // with stdout gone there is nobody to tell
	}
	return o.Code
}

// stdout stays the process's own when os.Stdout is pointed at stderr for tasks.
var stdout = os.Stdout
