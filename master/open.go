package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/protocol"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/ui/metrics"
	"github.com/farmrun/farmrun/master/internal/scheduler"
)

// opened is a campaign that this master owns, with all that lasts as long.
type opened struct {
	plan      *campaign.Plan
	campaign  *campaign.Owned
	followers *output.Followers
	files     []share.Piece
	replay    *campaign.Replay
	metrics   *metrics.Server
}

// An opening is the slow start of a run. Until it is over, the loop may only cancel it.
type opening struct {
	options Options
	run     store.Run
	notice  func(string)
	cache   func() (*share.Cache, error)
	ctx     context.Context
	cancel  context.CancelCauseFunc

	opened
	err error
}

func newOpening(options Options, self protocol.Rank, sharing *sharing, notice func(string)) *opening {
	options.Resume.Token, options.Resume.Wake = sharing.token, self.Waker.Wake
	o := &opening{options: options, notice: notice, cache: sharing.cache, run: store.Run{
		Host: self.Host, PID: os.Getpid(), Version: event.Version(), Transport: options.Transport, Workers: self.Endpoint.Size() - 1, Job: options.Job,
	}}
	o.ctx, o.cancel = context.WithCancelCause(context.Background())
	return o
}

func (o *opening) open() { o.err = o.tryOpen(o.ctx) }

func (o *opening) tryOpen(ctx context.Context) (err error) {
	o.plan, err = o.options.Plan()
	if err != nil {
		return err
	}
	if o.options.Resume.Relaunches == 0 {
		for _, text := range o.plan.Notices {
			o.notice(text)
		}
	}
	o.run.Config, o.run.Program, o.run.User = o.plan.Record(), o.plan.RecordCode(event.ProgramDigest()), userName()
	o.run.Joined = o.plan.Joined
	digests := map[string]string{}
	for _, file := range o.plan.Shared {
		digests[file.Name], err = o.copyShared(file)
		if err != nil {
			return fmt.Errorf("%s: %w", o.plan.Place("shared."+file.Name), err)
		}
	}
	return o.own(ctx, campaign.Define(o.plan, event.ProgramDigest(), digests))
}

// copyShared reads a shared file, once, so that its digest is that of what tasks will see.
func (o *opening) copyShared(shared config.Shared) (digest string, err error) {
	cache, err := o.cache()
	if err != nil {
		return "", err
	}
	file, err := os.Open(shared.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	piece, err := cache.Put(len(o.files), shared.Name, filepath.Base(shared.Path), file)
	o.files = append(o.files, piece)
	return piece.Digest, err
}

// prepare does what only the campaign's owner may.
func (o *opening) prepare(ctx context.Context) (err error) {
	if o.plan.Driven() {
		o.replay, err = campaign.LoadReplay(ctx, o.campaign)
		if err != nil {
			return err
		}
	}
	if o.plan.Metrics != "" && o.metrics == nil {
		o.metrics, err = metrics.Serve(o.plan.Metrics)
		if err != nil { // not worth a night's node-hours
			o.notice(fmt.Sprintf("%s: going on without metrics: %v", o.plan.Place("metrics"), err))
		}
	}
	var turn output.Turn
	if o.plan.Joined {
		turn = o.campaign.Member
	}
	o.followers, err = output.Follow(ctx, o.campaign.Store, o.plan.Config, o.plan.Program.Sinks, turn, o.notice)
	return err
}

// own opens the campaign. A first launch fails at once, while its user is still there. A relaunch
// waits for a store that is away, or for the lease of the master that it replaces. So does a joined
// run in a batch job, and any joined run waits for a full server for as long as it takes.
func (o *opening) own(ctx context.Context, def store.Definition) (err error) {
	relaunch, joined := o.options.Resume.Relaunches > 0, o.plan.Joined
	if joined {
		defer time.AfterFunc(clock.Silence/2, func() { o.notice("still waiting to join the campaign") }).Stop()
	}
	for limit, first := time.Now().Add(clock.StoreAway+clock.Lease), true; ; first = false {
		err = o.tryOwn(ctx, def)
		away, pause := errors.Is(err, store.ErrAway), clock.Heartbeat/2
		waits := relaunch && (away || errors.Is(err, store.ErrHeld)) || joined && (away && o.run.Job != "" || errors.Is(err, store.ErrFenced))
		text := fmt.Sprintf("waiting up to %s: %v", event.Duration(time.Until(limit)), err)
		if joined && errors.Is(err, store.ErrFull) {
			text, pause = fmt.Sprintf("waiting for a free connection: %v", err), pause+rand.N(clock.Heartbeat)
			limit = time.Now().Add(clock.StoreAway + clock.Lease)
		} else if !waits || time.Now().After(limit) {
			return err
		}
		if first {
			o.notice(text)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (o *opening) tryOwn(ctx context.Context, def store.Definition) (err error) {
	o.campaign, err = campaign.Open(ctx, o.plan, def, &o.run, o.options.Resume, o.notice)
	if err != nil {
		return err
	}
	err = o.prepare(ctx)
	if err != nil {
		o.campaign.Close(context.WithoutCancel(ctx), "refused")
	}
	return err
}

func (o *opened) close() {
	if o.metrics != nil {
		o.metrics.Close()
	}
	if o.plan != nil {
		o.plan.Close()
	}
}

// userName prefers the environment: without cgo, users from LDAP cannot be looked up.
func userName() string {
	if name := os.Getenv("USER"); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}

// takeCampaign gives the loop the campaign that has been opened, and starts the writer.
func (m *master) takeCampaign() {
	m.opened = &m.opening.opened
	m.slots = slotNumbers{workers: m.workers.Size(), each: m.plan.Slots}
	m.plan.Queue = cmp.Or(m.plan.Queue, scheduler.DefaultQueue(m.slots.count()))
	m.storage = startStorage(m.opened, m.notice, m.self.Waker.Wake)
	if m.shutdown.OutOfTime() {
		m.storage.timeIsUp()
	}
	m.tasks = newOpenTasks()
	if remaining := m.campaign.Remaining; remaining != nil && !m.options.Resume.OpenOnly {
		m.tasks.wanted = min(remaining.Len, max(0, cmp.Or(m.options.Limit, remaining.Len)-m.campaign.RanInCall))
		if m.plan.Joined && m.tasks.wanted > 0 {
			m.leasing = newLeasing(m.options.Limit)
		}
		m.tasks.next = func(f *freshTask) error {
			f.shares = len(m.files)
			return remaining.Next(&f.Task)
		}
	}
	m.announce()
	m.limitFailures()
	m.meter.reportedAt = -reportEvery // so that a supervisor knows where this launch began
}
