package testbed

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
)

// A tether is a shell that runs a set-up script, waits for the end of its stdin, and runs a clean-up
// script. The kernel closes that pipe however this process ends, so the clean-up follows a SIGKILL too.
type tether struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	stderr bytes.Buffer
}

// startTether returns once setUp has run. The shell is started through the command prefix, if there is
// one, and both scripts see args as $1, $2 and so on.
func startTether(prefix []string, setUp, cleanUp string, args ...string) (*tether, error) {
	// A write to the pipes of a dead parent must not end the clean-up.
	script := "set -e\n" + setUp + "\nset +e; trap '' PIPE HUP INT TERM; echo ready; read -r _ || true\n" + cleanUp + "\nexit"
	argv := append(append(append([]string{}, prefix...), "sh", "-c", script, "testbed"), args...)
	t := &tether{cmd: exec.Command(argv[0], argv[1:]...)}
	t.cmd.Dir = "/"
	t.cmd.Stderr = &t.stderr
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	stdout, err := t.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if t.stdin, err = t.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return nil, fmt.Errorf("set-up failed: %w", t.release())
	}
	return t, nil
}

// release runs the clean-up and waits for it.
func (t *tether) release() error {
	_ = t.stdin.Close()
	if err := t.cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(t.stderr.String()))
	}
	return nil
}

// run runs cmd, and puts its output into the error.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
