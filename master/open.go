package master

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/output"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/store/spool"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/ui/metrics"
)

// An opening is the slow start of a run. It shares nothing with the loop until it is over.
type opening struct {
	orders Options
	run    store.Run
	notice func(string)
	cache  func() (*share.Cache, error)

	plan      *campaign.Plan
	campaign  *campaign.Owned
	followers *output.Followers
	files     []share.Piece
	replay    *campaign.Replay
	metrics   *metrics.Server
}

func (m *master) newOpening() *opening {
	cache := func() (*share.Cache, error) { return m.courier.Cache(m.token) }
	return &opening{orders: m.Options, notice: m.notice, cache: cache, run: store.Run{
		Host: m.Host, PID: os.Getpid(), Version: event.Version(), Transport: m.Transport, Workers: m.Endpoint.Size() - 1,
	}}
}

func (o *opening) open(ctx context.Context) (err error) {
	if o.plan, err = o.orders.Plan(); err != nil {
		return err
	}
	if o.orders.Resume.Relaunches == 0 {
		for _, text := range o.plan.Notices {
			o.notice(text)
		}
	}
	o.run.Config, o.run.Program, o.run.User = o.plan.Record(), event.ProgramDigest(), userName()
	o.run.Job = o.orders.Job
	digests := map[string]string{}
	for _, file := range o.plan.Shared {
		if digests[file.Name], err = o.copyShared(file); err != nil {
			return fmt.Errorf("%s: %w", o.plan.Place("shared."+file.Name), err)
		}
	}
	if err := o.own(ctx, campaign.Define(o.plan, o.run.Program, digests)); err != nil {
		return err
	}
	if err = o.prepare(ctx); err != nil {
		o.campaign.Close(context.WithoutCancel(ctx), "refused")
	}
	return err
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
	sweepFolders(o.plan, o.notice)
	if o.plan.Driven() {
		if o.replay, err = campaign.LoadReplay(ctx, o.campaign); err != nil {
			return err
		}
	}
	if o.plan.Metrics != "" {
		if o.metrics, err = metrics.Serve(o.plan.Metrics); err != nil { // not worth a night's node-hours
			o.notice(fmt.Sprintf("%s: going on without metrics: %v", o.plan.Place("metrics"), err))
		}
	}
	o.followers, err = output.Follow(ctx, o.campaign.Store, o.plan.Config, o.plan.Program.Sinks, o.notice)
	return err
}

// own opens the campaign. A first launch fails at once, while its user is still there. A
// relaunch waits for a store that is away, or for the lease of the master that it replaces.
func (o *opening) own(ctx context.Context, def store.Definition) (err error) {
	for limit, first := time.Now().Add(clock.StoreAway+clock.Lease), true; ; first = false {
		o.campaign, err = campaign.Open(ctx, o.plan, def, &o.run, o.orders.Resume, o.notice)
		if o.orders.Resume.Relaunches == 0 || time.Now().After(limit) || !errors.Is(err, store.ErrAway) && !errors.Is(err, store.ErrHeld) {
			return err
		}
		if first {
			o.notice(fmt.Sprintf("waiting up to %s: %v", event.Duration(time.Until(limit)), err))
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(clock.Heartbeat / 2):
		}
	}
}

func (o *opening) close() {
	if o.replay != nil {
		o.replay.Close()
	}
	if o.metrics != nil {
		o.metrics.Close()
	}
	if o.plan != nil {
		o.plan.Close()
	}
}

// sweepFolders removes what the commands of a killed run left half-written.
func sweepFolders(p *campaign.Plan, notice func(string)) {
	if p.Spec != nil {
		if err := command.Sweep(p.Dir, p.Name); err != nil {
			notice(err.Error())
		}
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

func (m *master) startWriter(ctx context.Context) {
	stored, followers := m.campaign.Owner.Campaign(), m.followers
	m.queue = newQueue(m.plan.Queue)
	m.writer = &writer{
		queue: m.queue, owner: m.campaign.Owner, notice: m.notice, wake: m.Waker.Wake,
		next: store.Batch{Number: m.campaign.Batches + 1, Run: m.campaign.Owner.Run(), Signatures: m.plan.Signatures},
		spool: spool.New(campaign.StateDir(m.plan.Config), m.plan.Name,
			spool.Header{UUID: stored.UUID, Sweep: stored.Sweep, Forgets: stored.Forgets}, m.plan.Spool),
		committed: func(r store.Receipt) { followers.Advance(r.LastSeq) },
	}
	go m.writer.run(ctx) // conduct waits for its state to say that it has ended
}
