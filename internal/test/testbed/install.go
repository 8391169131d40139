package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// PostgresBin returns the folder of a complete PostgreSQL installation: the one on PATH, else the one
// that pg_config names, else the newest of Debian's. One that holds only the client is passed over.
func PostgresBin() (string, error) {
	var dirs []string
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		if err == nil {
			dirs = append(dirs, filepath.Dir(initdb))
		}
	}
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.SortFunc(debian, func(a, b string) int { return majorVersion(b) - majorVersion(a) })
	for _, dir := range append(dirs, debian...) {
		missing := func(program string) bool {
			_, err := exec.LookPath(filepath.Join(dir, program))
			return err != nil
		}
		if !slices.ContainsFunc([]string{"initdb", "postgres", "pg_ctl"}, missing) {
			return dir, nil
		}
	}
	return "", errors.New("no PostgreSQL server is installed: install the package postgresql, or put its initdb on PATH")
}

func majorVersion(bin string) int {
	major, _, _ := strings.Cut(filepath.Base(filepath.Dir(bin)), ".")
	n, _ := strconv.Atoi(major)
	return n
}

// serverAccount returns the account that runs PostgreSQL, which refuses to be root; nil means our own.
func serverAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL does not run as root, and needs the account nobody: %w", err)
	}
	uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
