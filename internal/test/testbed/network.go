package testbed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	device   = "eth0"
	maxHosts = 250
)

// A Network is a set of hosts on one bridge, with no way out. Each host has its own name, network and
// /dev/shm, and shares all other files with this machine. The namespaces have no names: each is held by a
// cleanupShell, so that the kernel removes it when this process and those in it have ended.
type Network struct {
	dir    string
	names  []string
	bridge *cleanupShell
	hosts  []*cleanupShell
}

// StartNetwork makes n hosts. It needs root or unprivileged user namespaces. The caller must Close it.
func StartNetwork(n int) (*Network, error) {
	if n < 1 || n > maxHosts {
		return nil, fmt.Errorf("a network has 1 to %d hosts, not %d", maxHosts, n)
	}
	dir, err := os.MkdirTemp("", "farmrun-hosts-")
	if err != nil {
		return nil, err
	}
	w := &Network{dir: dir}
	// Letters only: launchers compress host lists by the digits in the names.
	tag := make([]byte, 6)
	for i := range tag {
		tag[i] = byte('a' + rand.IntN(26))
	}
	for i := range n {
		w.names = append(w.names, fmt.Sprintf("host-%s-%d", tag, i))
	}
	if err := w.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make hosts, which needs the packages iproute2 and util-linux, "+
			"and either root with CAP_SYS_ADMIN or unprivileged user namespaces: %w", err), w.Close())
	}
	return w, nil
}

// Debian keeps system programs off an ordinary user's PATH.
const systemPath = "PATH=$PATH:/usr/sbin:/sbin\n"

const setUpBridge = systemPath + `ip link add br0 type bridge; ip link set br0 up`

// setUpHost takes the host's name, number and address, the bridge's process, and the hosts file.
// UCX looks for devices in /sys, which shows the network of whoever mounted it.
const setUpHost = systemPath + `
hostname "$1"
mount --bind "$5" /etc/hosts
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /dev/shm
ip link add ` + device + ` type veth peer name "port$2" netns "$4"
nsenter --target "$4" --net ip link set "port$2" master br0 up
ip address add "$3/24" dev ` + device + `
ip link set lo up
ip link set ` + device + ` up
for _ in $(seq 500); do [ "$(cat /sys/class/net/` + device + `/operstate)" != up ] || break; sleep 0.01; done`

func (w *Network) start() (err error) {
	unshare := []string{"unshare", "--net"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--user", "--map-root-user")
	}
	w.bridge, err = startCleanupShell(unshare, setUpBridge, `rm -rf "$1"`, w.dir)
	if err != nil {
		return err
	}
	table := "127.0.0.1 localhost\n"
	for i, name := range w.names {
		table += w.Address(i) + " " + name + "\n"
	}
	hostsFile := filepath.Join(w.dir, "hosts")
	if err := os.WriteFile(hostsFile, []byte(table), 0o644); err != nil {
		return err
	}
	prefix := append(enter(w.bridge, "--net"), "unshare", "--net", "--uts", "--ipc", "--mount")
	for i, name := range w.names {
		host, err := startCleanupShell(prefix, setUpHost, "", name, strconv.Itoa(i), w.Address(i), strconv.Itoa(w.bridge.cmd.Process.Pid), hostsFile)
		if err != nil {
			return err
		}
		w.hosts = append(w.hosts, host)
	}
	return w.writeAgent()
}

// enter returns the command prefix that joins namespaces of the holder.
func enter(holder *cleanupShell, namespaces ...string) []string {
	prefix := []string{"nsenter", "--target", strconv.Itoa(holder.cmd.Process.Pid)}
	if os.Geteuid() != 0 {
		prefix = append(prefix, "--user", "--preserve-credentials")
	}
	return append(prefix, namespaces...)
}

// Agent returns the path of the script that stands in for ssh between the hosts.
func (w *Network) Agent() string { return filepath.Join(w.dir, "agent") }

func (w *Network) writeAgent() error {
	script := "#!/bin/sh\nwhile [ \"${1#-}\" != \"$1\" ]; do shift; done\ncase $1 in\n"
	for i, name := range w.names {
		script += fmt.Sprintf("%s | %s) pid=%d ;;\n", name, w.Address(i), w.hosts[i].cmd.Process.Pid)
	}
	script += `*) echo "agent: no such host: $1" >&2; exit 255 ;;
esac
[ ! -e "$0.refuses-$pid" ] || { echo "agent: connect to host $1: Connection refused" >&2; exit 255; }
shift
exec nsenter --target "$pid" --net --uts --ipc --mount sh -c "$*"
`
	return os.WriteFile(w.Agent(), []byte(script), 0o755)
}

// Refuse makes the agent fail to reach host i from now on, as ssh does when a host is down.
func (w *Network) Refuse(i int) error {
	return os.WriteFile(fmt.Sprintf("%s.refuses-%d", w.Agent(), w.hosts[i].cmd.Process.Pid), nil, 0o644)
}

// Close removes the hosts. It does not end the commands that run on them.
func (w *Network) Close() error {
	if w.bridge == nil {
		return os.RemoveAll(w.dir)
	}
	var errs []error
	for _, t := range append(w.hosts, w.bridge) {
		errs = append(errs, t.release())
	}
	return errors.Join(errs...)
}

// Names returns the hosts' names, which every host can resolve.
func (w *Network) Names() []string { return slices.Clone(w.names) }

// Address returns host i's IP address.
func (w *Network) Address(i int) string { return fmt.Sprintf("10.77.0.%d", i+1) }

// Command returns a command that runs argv on host i. Its Dir and Env work as usual, and its process is
// argv's own. When ctx ends it gets SIGTERM.
func (w *Network) Command(ctx context.Context, i int, argv ...string) *exec.Cmd {
	// Entering a mount namespace resets the working directory, so the outer shell hands it to the inner.
	nsenter := strings.Join(enter(w.hosts[i], "--net", "--uts", "--ipc", "--mount"), " ")
	script := `exec ` + nsenter + ` sh -c 'cd "$0" && exec "$@"' "$PWD" "$@"`
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "testbed"}, argv...)...)
	cancelWithSIGTERM(cmd)
	return cmd
}

// Flags returns, in place of m.Flags, the flags for a launcher that is started on host 0. They put rank r
// on host r mod n.
func (w *Network) Flags(m MPI) []string {
	hosts := strings.Join(w.names, ",")
	if !m.OpenMPI {
		return []string{"-launcher", "rsh", "-launcher-exec", w.Agent(), "-iface", device, "-hosts", hosts, "-ppn", "1"}
	}
	flags := openMPIFlags("pml", "ob1", "btl_tcp_if_include", device)
	if m.Major < 5 {
		flags = append(flags, "--mca", "btl", "self,vader,tcp", "--mca", "oob_tcp_if_include", device,
			"--mca", "plm_rsh_agent", w.Agent(), "--mca", "plm_rsh_no_tree_spawn", "1")
	} else {
		flags = append(flags, "--mca", "btl", "self,sm,tcp",
			"--prtemca", "plm_ssh_agent", w.Agent(), "--prtemca", "plm_ssh_no_tree_spawn", "1")
	}
	return slices.Clip(append(flags, "--host", hosts, "--map-by", "node"))
}

// Env returns, in place of m.Env, what to add to that launcher's environment.
func (w *Network) Env(m MPI) []string {
	if m.OpenMPI {
		return nil
	}
	return []string{"UCX_TLS=self,sm,tcp"}
}

// Launch returns the command that launches np ranks of argv over the hosts.
func (w *Network) Launch(ctx context.Context, m MPI, np int, argv ...string) *exec.Cmd {
	cmd := w.Command(ctx, 0, slices.Concat([]string{m.Launcher}, w.Flags(m), []string{"-np", strconv.Itoa(np)}, argv)...)
	cmd.Env = append(os.Environ(), w.Env(m)...)
	return cmd
}

// Cut drops all packets between hosts i and j in silence, as a broken cable does: each of the two is
// told that the other has a hardware address which nobody has.
func (w *Network) Cut(i, j int) error {
	return w.setNeighbours(i, j, `ip neighbour replace "$1" dev "$2" lladdr 02:00:00:00:00:01 nud permanent`)
}

// Mend undoes Cut. Connections that have not timed out go on.
func (w *Network) Mend(i, j int) error {
	return w.setNeighbours(i, j, `ip neighbour flush to "$1" dev "$2" nud permanent`)
}

func (w *Network) setNeighbours(i, j int, script string) error {
	set := func(on, about int) error {
		return run(w.Command(context.Background(), on, "sh", "-c", systemPath+script, "testbed", w.Address(about), device))
	}
	return errors.Join(set(i, j), set(j, i))
}
