package report

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) open(url string) (status int64) {
	b.t.Helper()
	reply, err := chromedp.RunResponse(b.ctx, chromedp.Navigate(url))
	must(b.t, err)
	return reply.Status
}

func (b tab) holds(condition string) bool {
	b.t.Helper()
	ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
	must(b.t, err)
	return ok
}

func (b tab) expect(conditions ...string) {
	b.t.Helper()
	for _, condition := range conditions {
		if !b.holds(condition) {
			b.t.Errorf("not true of the page: %s", condition)
		}
	}
}

func (b tab) await(condition string) {
	b.t.Helper()
	testbed.Eventually(b.t, condition, func() bool { return b.holds(condition) })
}

func (b tab) expectWholeReport(scripts string) {
	b.t.Helper()
	b.expect(
		`document.querySelector(".params").innerText.includes("<script>window.ran=1</script>")`,
		`document.getElementById("failures").innerText.includes("<script>window.ran=1</script>")`,
		`[...document.querySelectorAll("svg text")].some(e => e.textContent == "<svg>")`,
		`window.ran === undefined && document.scripts.length == `+scripts,
		`document.querySelectorAll("figure svg").length == 6`,
		`document.querySelector(".map").innerText.includes("A cross marks failed tasks")`,
		`getComputedStyle(document.querySelector(".figures")).display == "grid"`, // the policy lets the style in
		`performance.getEntriesByType("resource").every(e => e.name == location.href)`,
	)
}

func TestBrowserWatchesARunAdvance(t *testing.T) {
	c := e2e.New(t, "", `
command: >-
  until test -e gate{stage}; do sleep 0.05; done;
  if test {stage} = 3; then echo {label} >&2; exit 1; fi; echo '{"y": {stage}}'
output: json
retries: 0
params:
  stage: [1, 2, 3]
  label: ["<script>window.ran=1</script>", "<svg>"]
`)
	c.Write("gate1", "")
	run := c.Start("-np", "2")
	server := c.Exec(c.Farmrun, "report", e2e.Config, "--serve")
	server.Await("the address", func() bool { return strings.HasSuffix(server.Stdout(), "\n") })
	url := strings.TrimSpace(server.Stdout())
	b := newTab(t)

	if status := b.open(url[:strings.LastIndex(url, "/")+1]); status != 403 {
		t.Errorf("without the token the status is %d", status)
	}
	b.expect(`!document.body.innerText.includes("sweep")`)

	b.open(url)
	b.await(`done.textContent == "2" && left.textContent == "4" && state.textContent.startsWith("running")`)
	c.Write("gate2", "")
	b.await(`done.textContent == "4" && left.textContent == "2" && state.textContent.startsWith("running")`)
	c.Write("gate3", "")
	run.Expect(1)
	b.await(`failed.textContent == "2" && state.textContent.startsWith("not running")`)
	b.expectWholeReport("1")

	server.Signal(syscall.SIGINT)
	server.Expect(0)
	b.await(`!stale.hidden`)

	c.Do("report").Expect(0)
	b.open("file://" + c.Path("sweep.html"))
	b.expectWholeReport("0")
	must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 640)))
	b.expect(`innerWidth == 360 && document.documentElement.scrollWidth == 360`)
}

func TestReportReplacesNothingButAPage(t *testing.T) {
	c := e2e.New(t, "", "command: sh task.sh\nshared: {input: input.html}")
	c.Write("task.sh", "true")
	c.Write("input.html", "input")
	c.Run("-np", "1").Expect(0)
	must(t, os.Symlink("sweep.db", c.Path("link.html")))
	for path, why := range map[string]string{
		e2e.Config: "needs that file", "sweep.db": "needs that file", "sweep.db-wal": "needs that file", "link.html": "needs that file",
		"input.html": "needs that file", "task.sh": "not a web page", ".": "not a file", "no/such.html": "no folder",
	} {
		before := c.Read("task.sh") + c.Read("input.html") + c.Read(e2e.Config)
		c.Do("report", "-o", path).Expect(2, why)
		if c.Read("task.sh")+c.Read("input.html")+c.Read(e2e.Config) != before {
			t.Fatalf("-o %s changed a file", path)
		}
	}
	c.ExpectEachTaskOnce(1)
	c.Do("report", "-o", "page").Expect(0)
	c.Do("report", "-o", "page").Expect(0)
	for _, page := range []string{c.Read("page"), c.Do("report", "-o", "-").Expect(0).Stdout()} {
		if !strings.Contains(page, `id="done">1<`) {
			t.Errorf("the page is %s", page)
		}
	}
}
