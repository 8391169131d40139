package rounds

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// ownTemp gives the campaign a TMPDIR of its own, which is where shared data is kept.
func ownTemp(t *testing.T, c *e2e.Campaign) string {
	dir, err := os.MkdirTemp("", "rounds-") // short, as MPI puts sockets there
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	c.Env = append(c.Env, "TMPDIR="+dir)
	return dir
}

func expectNoCopies(t *testing.T, temp string) {
	t.Helper()
	if left, err := filepath.Glob(filepath.Join(temp, "farmrun-shared*")); err != nil || len(left) > 0 {
		t.Errorf("copies of shared data are left: %v %v", left, err)
	}
}

func TestChangedShareDataGivesNoStaleResult(t *testing.T) {
	c := newCampaign(t, "driver: share, how: text, texts: {value: [one, two, '']}")
	expectPrinted(t, c.Run("-np", "3"), "[one one]", "[two two]", "[ ]")
	c.Configure("params: {driver: share, how: text, texts: {value: [one, owt, '']}}")
	p := c.Run("-np", "3")
	expectPrinted(t, p, "[one one]", "[owt owt]", "[ ]")
	expectCounts(t, p, 6, 6, 0, 2)
}

func TestTasksSeeWhatWasSharedWhenTheyWereSubmitted(t *testing.T) {
	expectPrinted(t, newCampaign(t, "driver: reshare, n: 100").Run("-np", "3"), same(100, "old"), "[newest newest]")
}

func TestMisuseOfSharedDataFailsOnlyThatTask(t *testing.T) {
	for how, failure := range map[string]string{"txet": `no shared data is named "txet".*"text".*`, "!text": "(fatal error: fault|SIGSEGV).*"} {
		c := newCampaign(t, fmt.Sprintf("driver: share, how: %q, texts: {value: [one]}", how), "retries: 0")
		expectMatches(t, c.Run("-np", "2"), `\[one \]`, "1: .*"+failure)
	}
}

func TestSharedFileReachesFunctionsOnEveryHost(t *testing.T) {
	content := strings.Repeat("0123456789abcde\n", 300_001)
	acrossHosts(t, func(t *testing.T, l e2e.Launcher) {
		c := e2e.New(t, "./internal/test/e2e/rounds/testdata/checksum", "shared: {table: table.txt}\nparams: {workers: 5}\nrepeat: 5")
		c.Launcher = l
		c.Write("table.txt", content)
		temp := ownTemp(t, c)
		c.Run("-np", "6").Expect(0)
		expect(t, "checksums, hosts, files and pairs of them",
			c.Query("SELECT checksum, count(DISTINCT host), count(DISTINCT file), count(DISTINCT host || file) FROM sweep GROUP BY 1"),
			[][]string{{fmt.Sprint(crc32.ChecksumIEEE([]byte(content))), "3", "3", "3"}})
		expectNoCopies(t, temp)
	})
}

func TestSharedFileReachesCommandsOnceForEachHost(t *testing.T) {
	acrossHosts(t, func(t *testing.T, l e2e.Launcher) {
		// Each task waits for the others, so that every worker gets one.
		c := e2e.New(t, "", `shared: {genome: data/genome.fa}
repeat: 5
output: json
command: |
  echo >> journal; until [ $(wc -l < journal) -ge 5 ]; do sleep 0.02; done
  printf '{"host": "%s", "file": "%s", "text": "%s"}' $(hostname) {genome} $(cat {genome})`)
		c.Launcher = l
		c.Write("data/genome.fa", "ACGT")
		temp := ownTemp(t, c)
		c.Run("-np", "6").Expect(0)
		expect(t, "texts, hosts, files and pairs of them",
			c.Query("SELECT text, count(DISTINCT host), count(DISTINCT file), count(DISTINCT host || file) FROM sweep WHERE file LIKE '"+temp+"/%/genome.fa' GROUP BY 1"),
			[][]string{{"ACGT", "3", "3", "3"}})
		expectNoCopies(t, temp)
	})
}

func TestChangedSharedFileIsRefused(t *testing.T) {
	c := newCampaign(t, "driver: share, how: table, texts: {value: [one]}", "shared: {table: table.txt}")
	temp := ownTemp(t, c)
	c.Write("table.txt", "old")
	expectPrinted(t, c.Run("-np", "2"), "[one old]")
	c.Write("table.txt", "new")
	c.Run("-np", "2").Expect(2, `sweep.yaml:2.*"table" changed`, "--keep-results")
	expectNoCopies(t, temp)
}

func TestNextRunRemovesAKilledRunsCopies(t *testing.T) {
	c := newCampaign(t, "driver: end, how: uncancellable", "shared: {table: table.txt}")
	temp := ownTemp(t, c)
	c.Write("table.txt", "text")
	p := c.Start("-np", "2")
	p.Await("the driver waits", func() bool { return journal(c)["waiting"] > 0 })
	p.KillAll()
	if left, _ := filepath.Glob(filepath.Join(temp, "farmrun-shared*")); len(left) != 1 {
		t.Fatalf("the killed run left %v, want one folder", left)
	}
	c.Write("mended", "")
	c.Run("-np", "2").Expect(0)
	expectNoCopies(t, temp)
}

func TestHostWithoutRoomIsNamed(t *testing.T) {
	hosts := testbed.NewHosts(t, 3)
	shrinkTemp := func(t *testing.T, c *e2e.Campaign) (message string) {
		c.Launcher = e2e.Across(testbed.MPIs(t)[1], hosts)
		mount := hosts.Command(t.Context(), 2, "mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", ownTemp(t, c))
		if out, err := mount.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return "no room .*" + hosts.Names()[2] + ".* 1.9 MiB.*TMPDIR"
	}
	t.Run("for a file", func(t *testing.T) {
		c := newCampaign(t, "driver: order", "shared: {table: table.txt}")
		c.Write("table.txt", strings.Repeat("x", 2_000_000))
		message := shrinkTemp(t, c)
		c.Run("-np", "3").Expect(2, message)
	})
	t.Run("for Share", func(t *testing.T) {
		c := newCampaign(t, "driver: bulk, n: 2000000")
		message := shrinkTemp(t, c)
		c.Run("-np", "3").Expect(69, message)
	})
}
