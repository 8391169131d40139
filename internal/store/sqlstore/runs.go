package sqlstore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// The row numbered 0 stands for an owner that is not a run, such as farmrun forget.
var runFields = []Field{
	{"number", value.Int}, {"started", value.Time}, {"ended", value.Time}, {"seen", value.Time},
	{"host", value.Text}, {"pid", value.Int}, {"username", value.Text}, {"job", value.Text},
	{"config", value.Text}, {"program", value.Text}, {"version", value.Text}, {"transport", value.Text},
	{"workers", value.Int}, {"progress", value.JSON}, {"outcome", value.Text}, {"lease_seconds", value.Float},
}

func (s session) queueRun(r *store.Run) {
	sql := fmt.Sprintf("INSERT INTO %s (name, %s) VALUES ($1, $2, $3, NULL, %s, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, '', $14)",
		runsTable, FieldList(runFields), s.dialect.Now)
	spell := s.dialect.spell
	s.Queue(sql, s.name, r.Number, r.Started, spell(r.Host), int64(r.PID), spell(r.User), spell(r.Job),
		spell(r.Config), spell(r.Program), spell(r.Version), spell(r.Transport), int64(r.Workers),
		s.dialect.progressJSON(r.Progress), clock.Lease.Seconds())
}

func (d *Dialect) progressJSON(p store.Progress) string {
	for _, f := range []*float64{&p.Rate, &p.Seconds, &p.StoreWait} {
		if math.IsNaN(*f) || math.IsInf(*f, 0) {
			*f = 0
		}
	}
	p.Tasks = slices.Clone(p.Tasks)
	for i := range p.Tasks {
		t := &p.Tasks[i]
		t.Function, t.Host, t.Params = d.spell(t.Function), d.spell(t.Host), slices.Clone(t.Params)
		for j, f := range t.Params {
			t.Params[j] = store.Field{Name: d.spell(f.Name), JSON: d.spell(f.JSON)}
		}
	}
	return toJSON(p)
}

// scanRuns calls each for the runs whose numbers lie in a range, with whether the run's lease
// has run out on the database's clock.
func (s session) scanRuns(ctx context.Context, first, last int64, each func(r store.Run, expired bool)) error {
	sql := fmt.Sprintf("SELECT %s, %s FROM %s WHERE name = $1 AND number BETWEEN $2 AND $3 ORDER BY number",
		FieldList(runFields), s.dialect.Now, runsTable)
	return s.Scan(ctx, sql, []any{s.name, first, last}, append(FieldTypes(runFields), value.Time), func(c []Cell) error {
		r := store.Run{Number: c[0].Int, Started: c[1].time(), Ended: c[2].time(), Seen: c[3].time(),
			Host: string(c[4].Data), PID: int(c[5].Int), User: string(c[6].Data), Job: string(c[7].Data),
			Config: string(c[8].Data), Program: string(c[9].Data), Version: string(c[10].Data),
			Transport: string(c[11].Data), Workers: int(c[12].Int), Outcome: string(c[14].Data)}
		if err := json.Unmarshal(c[13].Data, &r.Progress); err != nil {
			return fmt.Errorf("the progress of run %d in %s of %s is damaged: %w", r.Number, runsTable, s.db, err)
		}
		each(r, c[16].time().Sub(r.Seen).Seconds() > c[15].Float)
		return nil
	})
}

func (s *campaignStore) Runs(ctx context.Context) (runs []store.Run, err error) {
	err = s.reader.connected(ctx, func(c session) error {
		if _, err := c.load(ctx); err != nil {
			return err
		}
		runs = nil
		return c.scanRuns(ctx, 1, math.MaxInt64, func(r store.Run, _ bool) { runs = append(runs, r) })
	})
	return runs, err
}

// liveRuns returns the runs that own the campaign, but for those that are dead or have lost their lease.
func (s session) liveRuns(ctx context.Context, st *state) (live []store.Run, err error) {
	if st.token == 0 {
		return nil, nil
	}
	if held, err := s.Held(ctx, st.token); err != nil || !held {
		return nil, err
	}
	var members []int64
	var version int64
	last := st.run
	if s.dialect.Leases {
		members, version, err = s.members(ctx, st.token)
	}
	if err != nil {
		return nil, err
	} else if members != nil {
		last = math.MaxInt64
	}
	err = s.scanRuns(ctx, st.run, last, func(r store.Run, expired bool) {
		r.Joined, r.Opening = members != nil, members != nil && version == 0
		if (!expired || !s.dialect.Leases) && r.Ended.IsZero() {
			live = append(live, r)
		}
	})
	if members == nil {
		return live, err
	}
	live = slices.DeleteFunc(live, func(r store.Run) bool {
		connected, failed := s.Held(ctx, memberToken(st.token, r.Number))
		err = cmp.Or(err, failed)
		return !connected
	})
	return live, err
}

func (s *location) heldBy(live []store.Run) error {
	r, remedy := live[0], "wait for it to end, or stop it"
	who := fmt.Sprintf("process %d of user %s on %s", r.PID, r.User, r.Host)
	if r.Job != "" {
		who += ", job " + r.Job
	}
	if r.Joined {
		remedy = "wait for the joined runs to end, or stop them; a run with --join works beside them"
	}
	return fmt.Errorf("%w %q in %s: %s, started %s; %s", store.ErrHeld, s.name, s.db, who, r.Started.Local().Format(time.DateTime+" MST"), remedy)
}
