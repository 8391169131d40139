package launch

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	shell "github.com/farmrun/farmrun/internal/task/command"
)

// A JobArray is a number of Slurm jobs that each run one joined farmrun. An array is accepted or
// refused whole, and its one id lets the user, or the job that ends the campaign, cancel the rest.
type JobArray struct {
	Name        string
	Jobs        int
	Flags       []string // the user's, for sbatch
	Dir         string
	Command     []string
	RetryFailed bool
	Store       string // if not empty, it reaches the jobs in FARM_STORE, and stays out of the script
}

//go:embed sbatch.sh
var scriptBody string

// ownFlags are those on which the script relies.
func (a *JobArray) ownFlags() []string {
	return []string{fmt.Sprintf("--array=1-%d", a.Jobs), "--requeue", "--open-mode=append", "--export=ALL"}
}

// Script returns the batch script. Each word of the user's is quoted onto one line, so none is
// read as code or as a directive.
func (a *JobArray) Script() string {
	lines := []string{
		"#!/bin/bash",
		"# Written by farmrun submit, for: " + shell.Quote(slices.Concat([]string{"sbatch"}, a.Flags, []string{"SCRIPT"})...),
		"#SBATCH --job-name=" + regexp.MustCompile(`[^\w.-]`).ReplaceAllString(a.Name, "_"),
	}
	for _, flag := range a.ownFlags() {
		lines = append(lines, "#SBATCH "+flag)
	}
	lines = append(lines, "", "cd "+shell.Quote(a.Dir)+" || exit 2")
	if a.Store != "" {
		lines = append(lines, `: "${FARM_STORE:?export it before sbatch; the store has a password, and so is not in this script}"`)
	}
	lines = append(lines, "# shellcheck disable=SC2016 # quoted text is meant as it stands", "run=("+shell.Quote(a.Command...)+")")
	if a.RetryFailed {
		lines = append(lines, "# Tasks that always fail would otherwise bring the job back for ever.",
			"((SLURM_RESTART_COUNT > 0)) || run+=(--retry-failed)")
	}
	_, body, _ := strings.Cut(scriptBody, "\n\n") // after its header
	return strings.Join(lines, "\n") + "\n\n" + body
}

// Submit hands the script to sbatch, whose output is the user's.
func (a *JobArray) Submit(ctx context.Context) error {
	// An SBATCH_ variable overrides the script's directives, but not the command line.
	cmd := exec.CommandContext(ctx, "sbatch", slices.Concat(a.ownFlags(), a.Flags)...)
	cmd.Stdin = strings.NewReader(a.Script())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if a.Store != "" {
		cmd.Env = append(os.Environ(), "FARM_STORE="+a.Store)
	}
	err := cmd.Run()
	if err != nil {
		return fmt.Errorf("sbatch failed (%w); mend what it names above, in --jobs or in the flags after --", err)
	}
	return nil
}

// CheckSbatch tells whether jobs can be submitted from this host.
func CheckSbatch() error {
	_, err := exec.LookPath("sbatch")
	if err != nil {
		return errors.New("there is no sbatch on PATH; submit from a login node of a Slurm cluster, or see the script with --print. " +
			"Under PBS or LSF, run `farmrun --join CONFIG` in a job array")
	}
	return nil
}

// CheckSbatchFlags refuses the user's flags that would undo what a JobArray relies on.
func CheckSbatchFlags(flags []string) error {
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		// sbatch takes the start of a flag for the whole.
		is := func(long string) bool { return len(name) > len("--x") && strings.HasPrefix(long, name) }
		var reason string
		switch {
		case is("--array"), strings.HasPrefix(name, "-a"):
			reason = "--jobs gives the size of the array"
		case is("--no-requeue"):
			reason = "a job requeues itself while tasks are left"
		case is("--open-mode") && value != "append":
			reason = "a job appends to its log, so that a requeue keeps it"
		case is("--export-file") && value != "ALL" && !strings.HasPrefix(value, "ALL,"): // and --export
			reason = "the jobs need the environment in which the campaign is checked; --export=ALL,NAME=VALUE adds to it"
		case is("--wrap"), isScript(flag):
			reason = "farmrun writes the jobs' script; --print shows it, for you to edit and submit"
		default:
			continue
		}
		return fmt.Errorf("leave out %s after --: %s", name, reason)
	}
	return nil
}

// isScript reports whether sbatch would take a word for the script to run.
func isScript(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 2))
	return string(start) == "#!"
}
