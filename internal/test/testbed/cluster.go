package testbed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const superuser = "farm"

// A Cluster is a private PostgreSQL server on loopback. Start, Stop, Kill and Close must not be called
// at the same time as each other.
type Cluster struct {
	bin, dir  string
	parent    string
	port      int
	durable   bool
	password  string
	account   *syscall.Credential
	shell     *cleanupShell
	databases atomic.Int64

	server *os.Process   // nil while stopped
	exited chan struct{} // closed when server has been waited for
}

// A ClusterOption changes how a cluster is made.
type ClusterOption func(*Cluster)

// Durable keeps fsync on, as a benchmark must. Without it commits survive Kill, but not a power cut.
func Durable() ClusterOption { return func(c *Cluster) { c.durable = true } }

// Password makes the server ask for this password, which the cluster's URLs then carry.
func Password(password string) ClusterOption { return func(c *Cluster) { c.password = password } }

// Under puts the cluster's folder into dir, which under root must be open to the account nobody.
func Under(dir string) ClusterOption { return func(c *Cluster) { c.parent = dir } }

// StartCluster makes a cluster and waits until it takes connections. The caller must Close it.
func StartCluster(opts ...ClusterOption) (c *Cluster, err error) {
	c = &Cluster{}
	for _, opt := range opts {
		opt(c)
	}
	c.bin, err = PostgresBin()
	if err != nil {
		return nil, err
	}
	c.account, err = serverAccount()
	if err != nil {
		return nil, err
	}
	if err := c.makeFolder(); err != nil {
		return nil, err
	}
	err = c.initialise()
	if err == nil {
		err = c.startOnFreePort()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// removeCluster is the clean-up script of a cluster. The first line of postmaster.pid is the server's id, and the
// server removes that file last. A killed one leaves it, with a System V segment named on line 7.
const removeCluster = `
file=$1/data/postmaster.pid
if [ ! -e "$1/killed" ] && read -r pid <"$file" && kill -QUIT "$pid"; then
	for _ in $(seq 200); do [ -e "$file" ] || break; sleep 0.05; done
fi 2>/dev/null
sed -n 7p "$file" 2>/dev/null | { read -r _ segment && ipcrm -m "$segment"; }
rm -rf "$1"`

func (c *Cluster) makeFolder() error {
	dir, err := os.MkdirTemp(c.parent, "farmrun-pg-")
	if err != nil {
		return err
	}
	c.dir, err = filepath.Abs(dir)
	if err == nil && c.account != nil {
		err = os.Chown(dir, int(c.account.Uid), int(c.account.Gid))
	}
	if err == nil {
		c.shell, err = startCleanupShell(nil, "", removeCluster, c.dir)
	}
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	return nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), append([]string{"-D", c.path("data")}, args...)...)
	cmd.Dir = c.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.account, Setpgid: true}
	return cmd
}

func (c *Cluster) initialise() error {
	args := []string{"--username", superuser, "--encoding", "UTF8", "--locale", "C", "--no-sync"}
	if c.password == "" {
		return run(c.command("initdb", append(args, "--auth", "trust")...))
	}
	// The folder is closed to everyone but the server's account.
	if err := os.WriteFile(c.path("password"), []byte(c.password+"\n"), 0o644); err != nil {
		return err
	}
	return run(c.command("initdb", append(args, "--auth", "scram-sha-256", "--pwfile", c.path("password"))...))
}

// startOnFreePort draws a port below the range that the kernel hands to clients, so that none of them
// takes it between a Kill and the next Start.
func (c *Cluster) startOnFreePort() (err error) {
	for range 10 {
		c.port = 20000 + rand.IntN(12000)
		err = c.Start()
		if err == nil || !strings.Contains(err.Error(), "Address already in use") {
			break
		}
	}
	return err
}

func (c *Cluster) settings() []string {
	args := []string{
		"-h", "127.0.0.1", "-p", strconv.Itoa(c.port), "-k", c.dir,
		"-c", "dynamic_shared_memory_type=mmap", // a Kill leaves nothing in /dev/shm
	}
	if !c.durable {
		args = append(args, "-c", "fsync=off", "-c", "full_page_writes=off")
	}
	return args
}

// Start starts a stopped or killed server on its old port, and waits until it has recovered.
func (c *Cluster) Start() error {
	if c.server != nil {
		return nil
	}
	log, err := os.OpenFile(c.path("log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := os.RemoveAll(c.path("killed")); err != nil {
		return err
	}
	cmd := c.command("postgres", c.settings()...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	c.server, c.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	if err := waitFor("PostgreSQL starts", func() bool { return c.hasExited() || c.isReady() }); err != nil {
		return fmt.Errorf("%w\n%s", err, c.Log())
	}
	if c.hasExited() {
		c.server = nil
		return fmt.Errorf("PostgreSQL did not start:\n%s", c.Log())
	}
	return nil
}

func (c *Cluster) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// isReady asks the server's own file, as pg_ctl does: whatever answers on the port might not be ours.
func (c *Cluster) isReady() bool {
	data, _ := os.ReadFile(c.path("data/postmaster.pid"))
	lines := strings.Split(string(data), "\n")
	return len(lines) > 7 && lines[0] == strconv.Itoa(c.server.Pid) && strings.TrimSpace(lines[7]) == "ready"
}

// Stop shuts the server down in order, ending its sessions.
func (c *Cluster) Stop() error { return c.end(syscall.SIGINT) }

func (c *Cluster) end(signal syscall.Signal) error {
	if c.server == nil {
		return nil
	}
	if err := c.server.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	if err := waitFor("PostgreSQL exits", c.hasExited); err != nil {
		return err
	}
	c.server = nil
	return nil
}

// Kill sends SIGKILL to the server and all its backends, and waits until they are gone.
func (c *Cluster) Kill() error {
	if c.server == nil {
		return nil
	}
	// The mark keeps the clean-up script from signalling an id that may have been reused.
	if err := os.WriteFile(c.path("killed"), nil, 0o644); err != nil {
		return err
	}
	// Each backend leads a session of its own. Freezing the server keeps the list of them complete.
	pid := c.server.Pid
	if err := c.server.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	if err := waitFor("PostgreSQL freezes", func() bool { p, ok := readProcess(pid); return !ok || p.state == 'T' }); err != nil {
		return err
	}
	backends := Descendants(pid)
	KillAll(backends)
	if err := c.end(syscall.SIGKILL); err != nil {
		return err
	}
	return waitFor("PostgreSQL's backends exit", func() bool { return !slices.ContainsFunc(backends, Process.Alive) })
}

// Close stops the server and removes its files.
func (c *Cluster) Close() error {
	return errors.Join(c.end(syscall.SIGQUIT), c.shell.release())
}

// Log returns what the server has logged since it was last started.
func (c *Cluster) Log() string {
	data, _ := os.ReadFile(c.path("log"))
	return string(data)
}

// URL returns the URL of the cluster's first database.
func (c *Cluster) URL() string { return c.databaseURL("postgres").String() }

// SocketURL is like URL, but goes through the Unix socket, which the hosts of a [Network] can reach too.
func (c *Cluster) SocketURL() string {
	u := c.databaseURL("postgres")
	u.Host = ""
	u.RawQuery += "&" + url.Values{"host": {c.dir}, "port": {strconv.Itoa(c.port)}}.Encode()
	return u.String()
}

func (c *Cluster) databaseURL(name string) *url.URL {
	u := &url.URL{
		Scheme:   "postgres",
		User:     url.User(superuser),
		Host:     net.JoinHostPort("127.0.0.1", strconv.Itoa(c.port)),
		Path:     "/" + name,
		RawQuery: "sslmode=disable",
	}
	if c.password != "" {
		u.User = url.UserPassword(superuser, c.password)
	}
	return u
}

// CreateDatabase makes an empty database and returns its URL.
func (c *Cluster) CreateDatabase() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.URL())
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("test%d", c.databases.Add(1))
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE template0")
	return c.databaseURL(name).String(), errors.Join(err, conn.Close(ctx))
}
