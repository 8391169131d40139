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

// A cleanupShell runs a set-up script, waits for the end of its stdin, and runs a clean-up
// script. The kernel closes that pipe however this process ends, so the clean-up follows a SIGKILL too.
type cleanupShell struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	stderr bytes.Buffer
}

// startCleanupShell returns once setUp has run. The shell is started through the command prefix, if there is
// one, and both scripts see args as $1, $2 and so on.
func startCleanupShell(prefix []string, setUp, cleanUp string, args ...string) (*cleanupShell, error) {
	// A write to the pipes of a dead parent must not end the clean-up.
	script := "set -e\n" + setUp + "\nset +e; trap '' PIPE HUP INT TERM; echo ready; read -r _ || true\n" + cleanUp + "\nexit"
	argv := append(append(append([]string{}, prefix...), "sh", "-c", script, "testbed"), args...)
	s := &cleanupShell{cmd: exec.Command(argv[0], argv[1:]...)}
	s.cmd.Dir = "/"
	s.cmd.Stderr = &s.stderr
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	stdout, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.stdin, err = s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return nil, fmt.Errorf("set-up failed: %w", s.release())
	}
	return s, nil
}

// release runs the clean-up and waits for it.
func (s *cleanupShell) release() error {
	_ = s.stdin.Close()
	if err := s.cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(s.stderr.String()))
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
