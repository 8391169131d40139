package cluster

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// expectVerdict checks the exit code, and that the verdict matches each pattern. It returns the verdict.
func expectVerdict(t *testing.T, p *e2e.Process, code int, patterns ...string) string {
	t.Helper()
	_, verdict, _ := strings.Cut(p.Expect(code).Stdout(), "\nVerdict: ")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(verdict) {
			t.Errorf("the verdict does not match %q:\n%s", pattern, p.Stdout())
		}
	}
	if testing.Verbose() {
		t.Log(p.Stdout())
	}
	return verdict
}

// A multiHost is three hosts and a campaign.
type multiHost struct {
	*e2e.Campaign
	*testbed.Hosts
	t *testing.T
	m testbed.MPI
}

func newMultiHost(t *testing.T, m testbed.MPI) multiHost {
	c := e2e.New(t, "", "command: echo")
	h := testbed.NewHosts(t, 3)
	c.Env = h.Env(m)
	return multiHost{c, h, t, m}
}

func (s multiHost) doctor(args ...string) *e2e.Process {
	argv := slices.Concat([]string{s.Farmrun, "doctor", "--launcher", s.m.Launcher}, args, []string{"--"}, s.Flags(s.m))
	return s.Exec(s.Command(context.Background(), 0, argv...).Args...)
}

func (s multiHost) on(host int, script string) {
	s.t.Helper()
	if out, err := s.Command(s.t.Context(), host, "sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\n"+script).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (s multiHost) between(i, j int) string {
	return fmt.Sprintf("between %s and %s:", s.Names()[i], s.Names()[j])
}

func TestDoctorOverMPI(t *testing.T) {
	testbed.Build(t, "./cmd/farmrun")
	testbed.LockMPI(t)
	t.Run("PassesHealthyHosts", passesHealthyHosts)
	t.Run("NamesTheBlockedPair", namesTheBlockedPair)
	t.Run("NamesTheSlowPair", namesTheSlowPair)
	t.Run("NamesTheHostThatLacksTheConfig", namesTheHostThatLacksTheConfig)
	t.Run("WarnsOfWorkersBoundToOneCore", warnsOfWorkersBoundToOneCore)
}

func passesHealthyHosts(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		s := newMultiHost(t, m)
		if verdict := expectVerdict(t, s.doctor("-np", "5", e2e.Config), 0, "^no fault found", "5 ranks on 3 hosts"); strings.Contains(verdict, "Not tested") {
			t.Errorf("something was left out: %s", verdict)
		}
		s.ExpectNoProcess()
	})
}

// Host 0 has the launcher and rank 0, so with its link blocked no rank may start at all.
func namesTheBlockedPair(t *testing.T) {
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		deadline := deadlineForThisMachine(t, m)
		for _, from := range []int{0, 1} {
			t.Run(fmt.Sprint(from, "-2"), func(t *testing.T) {
				s := newMultiHost(t, m)
				s.Cut(from, 2)
				expectVerdict(t, s.doctor("-np", "3", "--deadline", deadline.String()), 1, `^1 fault\b`, s.between(from, 2)+".*silent")
				s.ExpectNoProcess()
			})
		}
	})
}

// deadlineForThisMachine returns a deadline that healthy hosts meet under the present load. The
// doctor waits it out twice for a blocked link, so one that suits every machine would be slow.
func deadlineForThisMachine(t *testing.T, m testbed.MPI) time.Duration {
	s := newMultiHost(t, m)
	start := time.Now()
	s.doctor("-np", "3").Wait()
	return max(3*time.Second, 4*time.Since(start).Round(100*time.Millisecond))
}

func namesTheSlowPair(t *testing.T) {
	s := newMultiHost(t, testbed.MPIs(t)[0])
	s.on(1, `tc qdisc add dev eth0 root handle 1: htb
tc class add dev eth0 parent 1: classid 1:1 htb rate 12mbit
tc filter add dev eth0 parent 1: protocol ip u32 match ip dst `+s.Address(2)+` flowid 1:1`)
	expectVerdict(t, s.doctor("-np", "3"), 1, `^1 fault\b`, "FAULT, large messages: slow "+s.between(1, 2))
}

func namesTheHostThatLacksTheConfig(t *testing.T) {
	s := newMultiHost(t, testbed.MPIs(t)[0])
	s.Write("private/c.yaml", "command: echo")
	s.on(2, "mount -t tmpfs tmpfs "+s.Path("private"))
	expectVerdict(t, s.doctor("-np", "3", "private/c.yaml"), 1, `^1 fault\b`, "on "+s.Names()[2]+", the config .*c.yaml cannot be read")
}

// ramfs stands in for NFS: the store knows neither to be local.
func TestDoctorWarnsOfSQLiteOnASharedFileSystem(t *testing.T) {
	s := newMultiHost(t, testbed.MPIs(t)[0])
	s.on(0, "mkdir "+s.Path("nfs")+"; mount -t ramfs ramfs "+s.Path("nfs"))
	expectVerdict(t, s.doctor("--launcher", "local", e2e.Config, "--store", "sqlite:nfs/a.db"), 0, "nfs seems to be on a network file system")
}

func TestDoctorCatchesAnotherMPIsLibrary(t *testing.T) {
	mpis := testbed.MPIs(t)
	c := e2e.New(t, "", "command: echo")
	library, _ := libraryOf(mpis[1])
	c.Env = []string{library}
	expectVerdict(t, c.Do("doctor", "--launcher", mpis[0].Launcher), 1, "is MPICH's, but the launcher is Open MPI's")
}

func warnsOfWorkersBoundToOneCore(t *testing.T) {
	c := e2e.New(t, "", "command: echo")
	p := c.Do("doctor", "-np", "3", "--launcher", testbed.MPIs(t)[1].Launcher, "--", "-bind-to", "user:0,0,0")
	expectVerdict(t, p, 0, `warning, binding: 2 workers on \S+ share 1 of`)
}

func TestDoctorLeavesNothingInTheStore(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := e2e.New(t, "", "command: echo")
		c.Store = store
		p := c.Do("doctor", "--launcher", "local")
		expectVerdict(t, p, 0, "^no fault found", "Not tested: MPI")
		if !regexp.MustCompile(`commit +.*takes \d`).MatchString(p.Stdout()) {
			t.Errorf("no commit was timed: %s", p)
		}
		if files, _ := os.ReadDir(c.Dir); len(files) != 1 {
			t.Errorf("the folder holds %v", files)
		}
		if store != "" && c.Number("SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace") != 0 {
			t.Error("a table was left")
		}
	})
}

func TestDoctorNamesWhatTheStoreRefuses(t *testing.T) {
	pg := testbed.NewPostgres(t)
	c := e2e.New(t, "", "command: echo")
	c.Store = pg.URL()
	c.Run().Expect(0)
	c.Query("CREATE ROLE guest LOGIN PASSWORD 'hunter2'")
	c.Query("GRANT SELECT ON ALL TABLES IN SCHEMA public TO guest")
	c.Query("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	c.Store = regexp.MustCompile(`//([^@/]*@)?`).ReplaceAllString(c.Store, "//guest:hunter2@")
	expectVerdict(t, c.Do("doctor", "--launcher", "local"), 1, "lacks INSERT, UPDATE, DELETE on the table sweep;", "the role needs CREATE")
	pg.Stop()
	p := c.Do("doctor", "--launcher", "local")
	expectVerdict(t, p, 1, "FAULT, store: cannot reach")
	if strings.Contains(p.Stdout()+p.Stderr(), "hunter2") {
		t.Errorf("the password shows: %s", p)
	}
}
