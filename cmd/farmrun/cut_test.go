package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

// Each story is a first run, a resume, a forget and a rerun of stale results, and cuts each of
// them at its nth point. The stories go on until one has no cut left.
func TestCutAtEachStatementStoresEveryResultOnce(t *testing.T) {
	t.Parallel()
	database := testbed.Database(t)
	var next, cuts atomic.Int64
	t.Run("stories", func(t *testing.T) {
		for range 3 {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				admin, err := pgconn.Connect(t.Context(), database)
				storetest.Check(t, err)
				defer admin.Close(t.Context())
				proxy := testbed.NewProxy(t, database)
				for more := true; more && !t.Failed(); {
					s := &cutStory{proxy: proxy, admin: admin, point: int(next.Add(1))}
					t.Run(fmt.Sprint(s.point), s.tell)
					cuts.Add(s.cuts)
					more = s.cuts > 0
				}
			})
		}
	})
	t.Logf("%d cuts in %d stories", cuts.Load(), next.Load())
	if cuts.Load() < 150 {
		t.Errorf("only %d cuts came", cuts.Load())
	}
}

type cutStory struct {
	*testing.T
	proxy *testbed.Proxy
	admin *pgconn.PgConn
	point int
	cuts  int64
	path  string // of the config
	seed  int64  // is added to each result
	stale campaign.Choice
}

func (s *cutStory) tell(t *testing.T) {
	s.T, s.path = t, filepath.Join(t.TempDir(), "c.yaml")
	s.query(fmt.Sprintf("CREATE SCHEMA s%d; SET search_path = s%[1]d", s.point))
	const rows = "SELECT string_agg(concat_ws(':', x, y, _position), ' ' ORDER BY x) FROM c"

	s.configure("[1, 2, 3, 4]")
	s.cut(func() { s.run(0, 2, 1) })
	storetest.Equal(t, s.query(rows), "1:10:0 2:20:1")

	s.configure("[0, 1, 2, 3, 4]") // so the resume renumbers too
	s.cut(func() { s.run(3, 2, 0) })
	storetest.Equal(t, s.query(rows), "0:0:0 1:10:1 2:20:2 3:30:3 4:40:4")

	s.cut(func() {
		forget := forgetCommand()
		forget.SetArgs([]string{s.path, "--where", "x > 2", "--yes"})
		storetest.Check(t, forget.ExecuteContext(t.Context()))
	})
	storetest.Equal(t, s.query(rows), "0:0:0 1:10:1 2:20:2")
	storetest.Equal(t, s.query("SELECT string_agg(number || ' ' || outcome, ', ' ORDER BY number) FROM farmrun_runs"), "1 done, 2 done")
	storetest.Equal(t, s.query("SELECT concat_ws(' ', owner, last_seq, catalog::json->'forgets') FROM farmrun_campaigns"), "0 5 1")

	s.seed, s.stale = 1, campaign.RerunStale
	s.configure("[0, 1, 2, 3, 4]")
	s.cut(func() { s.run(0, 5, 0) })
	storetest.Equal(t, s.query(rows), "0:1:0 1:11:1 2:21:2 3:31:3 4:41:4") // as in a fresh campaign
	storetest.Equal(t, s.query(strings.Replace(rows, "FROM c", "FROM c_stale", 1)), "0:0:0 1:10:1 2:20:2")
}

func (s *cutStory) cut(step func()) {
	came := s.proxy.CutAt(s.point)
	step()
	if came() {
		s.cuts++
	}
}

func (s *cutStory) query(sql string) string {
	results, err := s.admin.Exec(s.Context(), sql).ReadAll()
	storetest.Check(s, err)
	if rows := results[0].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func (s *cutStory) configure(values string) {
	text := fmt.Sprintf("name: c\ncommand: echo {x}\noutput: json\nstore: %s&search_path=s%d\nseed: %d\nparams: {x: %s}\n", s.proxy.URL(), s.point, s.seed, values)
	storetest.Check(s, os.WriteFile(s.path, []byte(text), 0o666))
}

// run uses the store as a master does. It wants to find so many tasks done, and then commits some
// results and leaves some in the spool.
func (s *cutStory) run(done int64, commit, leave int) {
	cfg, err := config.Load(s.path, config.Overrides{})
	storetest.Check(s, err)
	plan, err := campaign.NewPlan(cfg, new(campaign.Program))
	storetest.Check(s, err)
	defer plan.Close()
	c, err := campaign.Open(s.Context(), plan, campaign.Define(plan, "", nil), storetest.NewRun(), campaign.OpenOptions{Stale: s.stale}, func(string) {})
	storetest.Check(s, err)
	defer c.Close(s.Context(), "done")
	storetest.Equal(s, c.Counts, store.Counts{Done: done})
	storetest.Equal(s, c.Remaining.Len, plan.Sweep.Len()-done)

	batch := func(tasks int) *store.Batch {
		c.Batches++
		b := &store.Batch{Number: c.Batches, Run: c.Owner.Run(), Signatures: plan.Signatures}
		for range tasks {
			var task campaign.Task
			storetest.Check(s, c.Remaining.Next(&task))
			r := store.Record{Meta: store.Meta{ID: task.ID, Position: task.Position}, Params: task.Params}
			for _, item := range task.Params.Items() {
				x, _ := item.Int()
				r.Body = storetest.JSON(`{"y": %d}`, 10*x+s.seed)
			}
			b.Records = r.Append(b.Records)
		}
		return b
	}
	b := batch(commit)
	storetest.Check(s, storetest.RetryWhileAway(func() error {
		_, err := c.Owner.Commit(s.Context(), b)
		return err
	}))
	if leave > 0 {
		stored := c.Owner.Campaign()
		left := spool.New(campaign.StateDir(cfg), cfg.Name, spool.Header{UUID: stored.UUID, Sweep: stored.Sweep}, cfg.Spool)
		storetest.Check(s, left.Append(batch(leave)))
		storetest.Check(s, left.Close())
	}
}
