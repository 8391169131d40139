package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/farmrun/farmrun/internal/campaign/fingerprint"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
)

// CheckJoin refuses a campaign that several runs cannot share.
func (p *Plan) CheckJoin() error {
	switch {
	case p.Driven():
		return fmt.Errorf("%s: --join shares a sweep, and this program has a driver, which lives in one run; leave the flag out", p.Place("program"))
	case strings.HasPrefix(p.Store, sqlitePrefix):
		return fmt.Errorf("%s: --join needs a PostgreSQL store, through which the runs share the work; give one with --store, or leave the flag out", p.Place("store"))
	}
	return nil
}

// CheckLive refuses to join live runs whose results mean something else, or whose tasks are others.
func (p *Plan) CheckLive(ctx context.Context, st store.Store, c *store.Campaign, def store.Definition) error {
	old := c.Definition
	assume, _, conflict := mergeAssumed(p, old, def)
	changes, _ := differences(p.Config, old, def, assume)
	rebuilt := old.Program != def.Program && old.Program != "" && def.Program != ""
	changes = append(changes, codeChanges(p.Config, old.Fingerprint, def.Fingerprint, rebuilt)...)
	switch {
	case conflict != nil:
		changes = append(changes, conflict.Error())
	case old.Fingerprint != nil && old.Fingerprint.Edited != "":
		changes = append(changes, old.Fingerprint.Edited+" has changed while they ran")
	case (old.Fingerprint == nil) != (def.Fingerprint == nil):
		changes = append(changes, p.Place("depends")+": `depends: false` is set for only some of the runs")
	case changes == nil && c.Sweep != (askedSweep{Sweep: p.Sweep}).Fingerprint(old):
		changes = append(changes, fmt.Sprintf("%s: the sweep has other tasks or another order: %s here, and %s there%s",
			p.Place("params"), event.Count(p.Sweep.Len(), "task"), event.Number(c.Total), p.liveSettings(ctx, st)))
	}
	if changes == nil {
		return nil
	}
	return fmt.Errorf("%s\nThis run differs in that from the live ones of campaign %q, and cannot join them. Give it their config and code, or wait until they have ended",
		strings.Join(changes, "\n"), p.Name)
}

// liveSettings quotes the lines in which the first live run's config differs from this one's.
func (p *Plan) liveSettings(ctx context.Context, st store.Store) string {
	c, err := st.Campaign(ctx)
	if err != nil || c.Running == nil {
		return ""
	}
	only := func(record, other string) string {
		others := strings.Split(other, "\n")
		lines := slices.DeleteFunc(strings.Split(record, "\n"), func(line string) bool { return slices.Contains(others, line) || strings.HasPrefix(line, "store:") })
		return event.List(lines, 5, func(line string) string { return fmt.Sprintf("`%.200s`", strings.TrimSpace(line)) })
	}
	if theirs := only(c.Running.Config, p.Record()); theirs != "" {
		return "; they have " + theirs
	} else if own := only(p.Record(), c.Running.Config); own != "" {
		return "; they lack " + own
	}
	return "; a file that the sweep reads may have changed"
}

// Digest stands for a stage's tasks, and for all that their results depend on, wherever its files lie.
func (p *Plan) Digest(def store.Definition) string {
	var files []string
	if f := def.Fingerprint; f != nil {
		files = slices.Sorted(maps.Values(f.Files))
	}
	if def.Fingerprint == nil || !def.Fingerprint.Built {
		def.Program = ""
	}
	def.Fingerprint = nil
	text, _ := json.Marshal([]any{def, files, p.Sweep.Fingerprint(), p.Gather}) // as the store does
	return fingerprint.Of(text)
}

// CheckStages refuses to work beside a live run that has other Digests for any stage, given its store.Run.Program.
func CheckStages(cfg *config.Config, digests map[string]string, live string) error {
	var theirs struct{ Stages map[string]string }
	_ = json.Unmarshal([]byte(live), &theirs) // it is empty if no run is live
	for _, stage := range cfg.Top().Stages {
		if own, other := digests[stage.Stage], theirs.Stages[stage.Stage]; own != "" && other != "" && own != other {
			return fmt.Errorf("%s: the code, the settings or the sweep of stage %s differ from those of the live runs, so this run cannot join them. "+
				"Give it their config and code, or wait until they have ended", stage.Place(""), stage.Stage)
		}
	}
	return nil
}

// prepareJoined is prepare for a run that others were before.
func (c *Owned) prepareJoined(ctx context.Context, def store.Definition) error {
	if err := c.plan.CheckLive(ctx, c.Store, c.Owner.Campaign(), def); err != nil {
		return err
	}
	if c.plan.Stage != "" {
		stored, err := c.Store.Campaign(ctx)
		if err == nil && stored.Running != nil {
			err = CheckStages(c.plan.Config, c.plan.Digests, stored.Running.Program)
		}
		if err != nil {
			return err
		}
	}
	if err := c.openFolders(ctx); err != nil {
		return err
	}
	if c.plan.Upstream == nil {
		return c.prepareTasks(ctx, nil)
	}
	u, err := openUpstream(ctx, c.plan.Config, c.plan.Sweep)
	if err != nil {
		return err
	}
	defer u.Close()
	return c.prepareTasks(ctx, u)
}

// join makes this run a member that leases its tasks. The first one lets others in.
func (c *Owned) join(ctx context.Context, group store.Group) error {
	r := c.Remaining
	m := &Member{group: group, hasSinks: len(c.plan.Sinks) > 0, notice: c.notice, changed: c.Options.Wake, wake: make(chan struct{}, 1)}
	m.taker = taker{run: c.Owner.Run(), stored: r.stored, unready: r.unready, neither: r.stored.plus(r.unready)}
	m.cursors = map[string]int64{}
	if c.Options.RetryFailed {
		m.retryBefore, m.retryUntil = c.Options.Started, time.Now().Add(store.Doubt)
	} else {
		r.Len = c.plan.Sweep.Len() - m.taker.neither.size()
	}
	if group.First() {
		g, last, err := m.look(ctx)
		if err != nil {
			return err
		}
		first := leases{Cursors: last.Cursors}
		first.Fresh.add(0, c.plan.Sweep.Len())
		text, _ := json.Marshal(first) // of numbers
		if _, err := group.Swap(ctx, g.Version, text); err != nil {
			return err
		}
	}
	if err := m.update(ctx); err != nil {
		return err
	}
	c.Member, c.joinedAt = m, c.Owner.Campaign().LastSeq
	c.Owner = &memberOwner{Owner: c.Owner, campaign: c}
	m.start()
	return nil
}

// A Standing is how far the whole campaign is, as a member leaves it.
type Standing struct {
	store.Counts
	Blocked int64
	// Missed says that no run is left, but tasks are that could run. A new first run finds them.
	Missed bool
	Last   bool
}

// Left returns the number of tasks that have yet to run.
func (c *Owned) Left(s Standing) int64 { return max(0, c.plan.Sweep.Len()-s.Done-s.Failed-s.Blocked) }

// Stand stops the leasing of tasks, and counts. The run has stored all that it will.
func (c *Owned) Stand(ctx context.Context) (s Standing, err error) {
	m := c.Member
	m.stop()
	defer m.start()
	m.change(func() { m.demand = Demand{Leaving: m.demand.Leaving} })
	if err := m.settle(ctx); err != nil {
		return s, err
	}
	s, err = c.count(ctx, true)
	m.change(func() { m.waiting = m.hasSinks && err == nil && c.Left(s) == 0 })
	return s, err
}

// settle is update for a run at its end, which waits for a store that is away for a moment.
func (m *Member) settle(ctx context.Context) error {
	for began := time.Now(); ; time.Sleep(clock.Heartbeat / 8) {
		err := m.update(ctx)
		if !errors.Is(err, store.ErrAway) || ctx.Err() != nil || time.Since(began) > clock.StoreAway {
			return err
		}
	}
}

// count takes the failures that are to be tried again for tasks that are left, if retries will be.
func (c *Owned) count(ctx context.Context, retries bool) (s Standing, err error) {
	group := c.Member.group
	_, l, err := c.Member.read(ctx)
	if err != nil {
		return s, err
	}
	s.Counts, err = group.Count(ctx)
	if err == nil && s.Failed > 0 && retries {
		var positions []int64
		positions, err = group.FailedBefore(ctx, time.Now().AddDate(1, 0, 0))
		final := spansOf(positions).minus(l.Open)
		for _, held := range l.Held {
			final = final.minus(held)
		}
		s.Failed = final.size()
	}
	if err == nil && c.Left(s) > 0 {
		s.Blocked, err = Under(c.Store, c.plan.Config, c.plan.Sweep).Blocked(ctx)
	}
	return s, err
}

// Leave ends the membership, after Stand and the sinks. Other runs then take the tasks that this one still holds.
func (c *Owned) Leave(ctx context.Context, s Standing) (Standing, error) {
	m := c.Member
	m.stop()
	err := errors.Join(m.update(ctx), m.group.Expel(ctx, m.taker.run))
	if err != nil {
		return s, err
	}
	g, err := m.group.Look(ctx)
	s.Last = err == nil && len(g.Members) == 0
	if !s.Last || c.Left(s) == 0 {
		return s, err
	}
	final, err := c.count(ctx, c.Options.RetryFailed) // another may have stored more, and left, since Stand
	if err != nil {
		return s, err
	}
	unready, err := c.plan.countUnready(ctx)
	final.Last, final.Missed = true, final.Done+final.Failed+unready < c.plan.Sweep.Len()
	return final, err
}

func (p *Plan) countUnready(ctx context.Context) (int64, error) {
	if p.Upstream == nil {
		return 0, nil
	}
	u, err := openUpstream(ctx, p.Config, p.Sweep)
	if err != nil {
		return 0, err
	}
	defer u.Close()
	unready, err := u.unready(ctx)
	return unready.size(), err
}
