package testbed

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// PgBouncer starts a pooler with these settings before the database at target, until the test
// ends, and returns the database's URL by way of it.
func PgBouncer(t testing.TB, target, settings string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer"
	}
	u, err := url.Parse(target)
	must(t, err)
	account, err := serverAccount()
	must(t, err)
	dir, err := os.MkdirTemp("", "farmrun-pool-") // the test's own folder is closed to that account
	must(t, err)
	shell, err := startCleanupShell(nil, "", `read -r pid <"$1/pid" && kill -KILL "$pid"; rm -rf "$1"`, dir)
	must(t, err)
	if account != nil {
		must(t, os.Chown(dir, int(account.Uid), int(account.Gid)))
	}
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s user=%s\n[pgbouncer]\nunix_socket_dir = %s\npidfile = pid\nauth_type = any\n%s\n",
		u.Hostname(), u.Port(), u.User.Username(), dir, settings)
	must(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(config), 0o644))
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: account}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install the package pgbouncer", errors.Join(err, shell.release()))
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may not have written its id yet
		_ = shell.release()
		_ = cmd.Wait()
	})
	Eventually(t, "PgBouncer listens", func() bool {
		conn, err := net.Dial("unix", filepath.Join(dir, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return fmt.Sprintf("postgres://%s@%s?host=%s&port=6432", u.User.Username(), u.Path, dir)
}
