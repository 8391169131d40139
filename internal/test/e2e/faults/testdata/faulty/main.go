// Faulty is a task that does as the files in its campaign's folder say:
//
//	faults  words such as 7=panic, *=error or node2=exit: what a task, all tasks or a host does
//	gate    a number: later tasks wait until it is raised or removed
//	hang    a task process hangs before it reaches farm.Main
//
// It writes what happens to the file journal.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/farmrun/farmrun/farm"
)

type params struct {
	I   int `json:"i"`
	Ms  int `json:"ms,omitempty"`
	Pad int `json:"pad,omitempty"`
}

type result struct {
	Square int    `json:"square"`
	Text   string `json:"text"`
}

func note(ctx context.Context, what string, i int) {
	f, err := os.OpenFile("journal", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		panic(err)
	}
	defer f.Close()
	fmt.Fprintln(f, what, i, farm.Info(ctx).Rank, time.Now().UnixMicro())
}

func faulty(ctx context.Context, p params) (result, error) {
	note(ctx, "start", p.I)
	fault := faultOf(p.I)
	if err := injectFault(ctx, fault, p.I); err != nil {
		return result{}, err
	}
	noted := math.MaxInt
	for gate := readGate(); p.I > gate; gate = readGate() {
		if gate != noted { // once for each gate, so that a test can tell who waits at the present one
			note(ctx, "wait", p.I)
			noted = gate
		}
		time.Sleep(20 * time.Millisecond)
		if ctx.Err() != nil && fault != "uncancellable" {
			note(ctx, "cancel", p.I)
			return result{}, ctx.Err()
		}
	}
	time.Sleep(time.Duration(p.Ms) * time.Millisecond)
	note(ctx, "end", p.I)
	return result{p.I * p.I, strings.Repeat("x", p.Pad)}, nil
}

// readGate returns the last task that may end.
func readGate() int {
	text, err := os.ReadFile("gate")
	if err != nil {
		return math.MaxInt
	}
	last, _ := strconv.Atoi(string(text))
	return last
}

func faultOf(i int) string {
	text, _ := os.ReadFile("faults")
	host, _ := os.Hostname()
	for word := range strings.FieldsSeq(string(text)) {
		if who, fault, _ := strings.Cut(word, "="); who == strconv.Itoa(i) || who == host || who == "*" {
			return fault
		}
	}
	return ""
}

func injectFault(ctx context.Context, fault string, i int) error {
	switch fault {
	case "error":
		return fmt.Errorf("no convergence at step %d", i)
	case "twice":
		if farm.Info(ctx).Attempt <= 2 {
			return errors.New("not yet")
		}
	case "permanent":
		return farm.Permanent(errors.New("negative mass"))
	case "panic":
		panic("in the task")
	case "nil":
		var p *params
		p.I++
	case "goroutine":
		go panic("in a goroutine")
		time.Sleep(time.Hour)
	case "exit":
		fmt.Fprintln(os.Stderr, "stderr of task", i)
		os.Exit(3)
	case "exit0":
		os.Exit(0)
	case "segfault":
		page, _ := syscall.Mmap(-1, 0, 4096, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		page[0]++
	case "oom": // all that a process learns of the OOM killer
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		time.Sleep(time.Hour)
	case "loop":
		for {
			time.Sleep(time.Millisecond)
		}
	case "slow":
		<-ctx.Done()
		note(ctx, "cancel", i)
	case "rank":
		_ = syscall.Kill(os.Getppid(), syscall.SIGKILL)
		time.Sleep(time.Hour)
	case "uncancellable": // has a child, and ignores its context at the gate
		return exec.Command("sleep", "3600").Start()
	case "daemon":
		daemon := exec.Command("sleep", "3600")
		daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return daemon.Start()
	}
	return nil
}

func main() {
	if _, err := os.Stat("hang"); err == nil && os.Getenv("FARMRUN_TASK_PROCESS") != "" {
		time.Sleep(time.Hour)
	}
	farm.Main(farm.Func("faulty", faulty))
}
