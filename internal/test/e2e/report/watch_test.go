package report

import (
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// gated has a task that fails at once, and others that wait for a file.
const gated = `
command: >-
  if test {i} = 1; then printf 'bad\033]0;title\007 luck' >&2; exit 3; fi;
  if test {i} = 2; then echo 1.5; echo careful >&2; exit; fi;
  until test -e gate; do sleep 0.05; done; echo {i}
retries: 0
objective: {maximise: stdout}
params: {i: {range: [1, 4]}, label: "a rather long label, for a narrow terminal to cut"}
`

// A terminal is a window of a tmux server of its own.
type terminal struct {
	t      *testing.T
	c      *e2e.Campaign
	socket string
}

func newTerminal(t *testing.T, c *e2e.Campaign, line string) terminal {
	dir, err := os.MkdirTemp("", "tmux") // since a socket's path must be short
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	term := terminal{t, c, dir + "/socket"}
	term.tmux("-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "30", line+`; echo "exit $?"; cat`)
	return term
}

func (term terminal) tmux(args ...string) string {
	term.t.Helper()
	return term.c.Exec(append([]string{"tmux", "-u", "-S", term.socket}, args...)...).Expect(0).Stdout()
}

// await waits until the screen matches all the patterns at once.
func (term terminal) await(patterns ...string) (screen string) {
	term.t.Helper()
	defer func() {
		if term.t.Failed() {
			term.t.Log(screen)
		}
	}()
	testbed.Eventually(term.t, strings.Join(patterns, " and "), func() bool {
		screen = term.tmux("capture-pane", "-p")
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(screen) {
				return false
			}
		}
		return true
	})
	return screen
}

func TestWatchOutlastsAResizeAndAnOutageAndEndsWithTheCampaign(t *testing.T) {
	proxy := testbed.NewProxy(t, testbed.Database(t))
	c := e2e.New(t, "", gated)
	c.Store = proxy.URL()
	c.Env = append(c.Env, "FARMRUN_TIME_SCALE=0.25", "FARM_STORE="+c.Store)
	term := newTerminal(t, c, c.Farmrun+" status --watch "+e2e.Config)
	plain := c.Exec(c.Farmrun, "status", "--watch", e2e.Config)
	term.await("has not run yet", "0/4 done")
	plain.Await("a line", func() bool { return strings.Contains(plain.Stdout(), " sweep: 0/4 done") })

	run := c.Start("-np", "3")
	host, err := os.Hostname()
	must(t, err)
	live := []string{`1/4 done, 1 failed`, `Live runs\n +run 1 .* with 2 workers`, `Longest-running tasks\n.*` + host + ` +i=[34] label=a rather`}
	term.await(append(live, `Latest failures\n.* i=1 .*exit status 3`, `best: stdout = 1.5 at i=2`)...)
	var now struct {
		Tasks []struct {
			Params struct{ I int }
			Host   string
		} `json:"running_tasks"`
	}
	must(t, json.Unmarshal([]byte(c.Do("status", "--json").Expect(0).Stdout()), &now))
	if len(now.Tasks) == 0 || now.Tasks[0].Params.I < 3 || now.Tasks[0].Host != host {
		t.Errorf("the running tasks are %+v", now.Tasks)
	}

	term.tmux("resize-window", "-x", "40", "-y", "12")
	term.await(`^sweep: running on .*…\n`, `\n  1/4 done`, `Longest-running tasks\n.*i=[34] .*…\n`)
	term.tmux("resize-window", "-x", "120", "-y", "30")
	term.await(live...)

	plain.Await("the failure", func() bool { return strings.Contains(plain.Stdout(), " failed: i=1 ") })
	proxy.Cut()
	term.await(append(live, `^the store is away since`)...)
	plain.Await("the outage", func() bool { return strings.Contains(plain.Stdout(), "the store is away since") })
	proxy.Mend()
	term.await(append(live, `^sweep: running`)...)

	c.Write("gate", "")
	run.Expect(1)
	screen := term.await(`tasks: 4 in all, 3 done, 1 failed, 0 left`, `best: +stdout = 4 at i=4`, `exit 0`)
	if modes := term.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag} #{pane_title}"); strings.Contains(screen, "Progress") || modes != "0 1 1 "+host+"\n" {
		t.Errorf("the terminal is left with the modes %q, and shows:\n%s", modes, screen)
	}
	lines := plain.Expect(0).Stdout()
	for _, want := range []string{" sweep: 0/4 done", " failed: i=1 ", "3 done, 1 failed, 0 left"} {
		if strings.Count(lines, want) < 1 || strings.Contains(lines, "\x1b") {
			t.Errorf("with no terminal there is no plain %q in:\n%s", want, lines)
		}
	}
}

func TestWatchOfAStoppedCampaignEndsAtASignal(t *testing.T) {
	c := e2e.New(t, "", gated)
	c.Run("-np", "1", "--limit", "2").Expect(75)
	watch := c.Exec(c.Farmrun, "status", "--watch", "sweep.db")
	watch.Await("a line", func() bool { return strings.Contains(watch.Stdout(), "1/4 done, 1 failed") })
	watch.Signal(syscall.SIGINT)
	watch.Expect(0)
}

func TestColleagueWhoMayOnlyReadNeedsNoConfig(t *testing.T) {
	c := e2e.New(t, "", gated)
	c.Store = testbed.Database(t)
	run := c.Start("-np", "2")
	run.Await("a result", func() bool { return c.Stored() == 1 })
	address, err := url.Parse(c.Store)
	must(t, err)
	role := "colleague_" + address.Path[1:] // the server's roles are shared among its databases
	c.Query("CREATE ROLE " + role + " LOGIN")
	c.Query("ALTER ROLE " + role + " SET default_transaction_read_only = on")
	c.Query("GRANT SELECT ON ALL TABLES IN SCHEMA public TO " + role)
	address.User = url.User(role)
	colleague := e2e.New(t, "", "not a config")
	for _, step := range [][]string{
		{`"name":"sweep".*"total":4,"done":1,"failed":1,"running":true`, "list", "--json"},
		{`running on (?s).*1 done, 1 failed.*stdout = 1.5 at i=2`, "status", "--name", "sweep"},
		{`i=1 .*failed(?s).*bad.*luck`, "logs", "--name", "sweep"},
		{`\[the end of stderr\]\ncareful\n$`, "logs", "--name", "sweep", "--where", "i = 2"},
		{`^stdout,i\n1.5,2\n$`, "export", "--name", "sweep", "--columns", "stdout,i"},
		{`Best task: stdout = 1.5`, "report", "--name", "sweep", "-o", "-"},
	} {
		out := colleague.Exec(slices.Concat([]string{c.Farmrun}, step[1:], []string{"--store", address.String()})...).Expect(0).Stdout()
		if !regexp.MustCompile(step[0]).MatchString(out) {
			t.Errorf("%v does not match %s:\n%.1000s", step[1:], step[0], out)
		}
	}
	c.Write("gate", "")
	run.Expect(1)
}
