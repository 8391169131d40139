package master

import (
	"context"
	"errors"
	"os"
	"os/user"
	"time"

	"github.com/farmrun/farmrun/internal/command"
	"github.com/farmrun/farmrun/internal/follow"
	"github.com/farmrun/farmrun/internal/launch"
	"github.com/farmrun/farmrun/internal/plan"
	"github.com/farmrun/farmrun/internal/rank"
	"github.com/farmrun/farmrun/internal/resume"
	"github.com/farmrun/farmrun/internal/spool"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/timing"
	"github.com/farmrun/farmrun/internal/version"
)

// An opening is the slow start of a run. It shares nothing with the loop until it is over.
type opening struct {
	orders rank.Orders
	run    store.Run
	notice func(string)

	plan      *plan.Plan
	campaign  *resume.Campaign
	followers *follow.Followers
}

func (m *master) newOpening() *opening {
	return &opening{orders: m.Orders, notice: m.notice, run: store.Run{
		Host: m.Host, PID: os.Getpid(), Version: version.String(), Transport: m.Transport, Workers: m.Endpoint.Size() - 1,
	}}
}

func (o *opening) open(ctx context.Context) (err error) {
	if o.plan, err = o.orders.Plan(); err != nil {
		return err
	}
	for _, text := range o.plan.Notices {
		o.notice(text)
	}
	o.run.Config, o.run.Program, o.run.User = o.plan.Record(), version.Digest(), userName()
	if job, ok := launch.Allocation(); ok {
		o.run.Job = job.Job
	}
	def := resume.Define(o.plan, o.run.Program, nil)
	if err := o.own(ctx, def); err != nil {
		return err
	}
	sweepFolders(o.plan, o.notice)
	if o.followers, err = follow.Start(ctx, o.campaign.Store, o.plan.Config, o.plan.Program.Sinks, o.notice); err != nil {
		o.campaign.Close(context.WithoutCancel(ctx), "refused")
	}
	return err
}

// own opens the campaign. A first launch fails at once, while its user is still there. A
// relaunch waits for a store that is away, or for the lease of the master that it replaces.
func (o *opening) own(ctx context.Context, def store.Definition) (err error) {
	for limit := time.Now().Add(timing.StoreAway + timing.Lease); ; {
		o.campaign, err = resume.Open(ctx, o.plan, def, &o.run, o.orders.Resume, o.notice)
		if o.orders.Resume.Relaunches == 0 || time.Now().After(limit) || !errors.Is(err, store.ErrAway) && !errors.Is(err, store.ErrHeld) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(timing.Heartbeat / 2):
		}
	}
}

func (o *opening) close() {
	if o.plan != nil {
		o.plan.Close()
	}
}

// sweepFolders removes what the commands of a killed run left half-written.
func sweepFolders(p *plan.Plan, notice func(string)) {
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
	campaign, followers := m.campaign.Owner.Campaign(), m.followers
	m.queue = newQueue(m.plan.Queue)
	m.writer = &writer{
		queue: m.queue, owner: m.campaign.Owner, notice: m.notice, wake: m.Bell.Ring,
		next: store.Batch{Number: m.campaign.Batches + 1, Run: m.campaign.Owner.Run(), Signatures: m.plan.Signatures},
		spool: spool.New(resume.StateDir(m.plan.Config), m.plan.Name,
			spool.Header{UUID: campaign.UUID, Sweep: campaign.Sweep, Forgets: campaign.Forgets}, m.plan.Spool),
		committed: func(r store.Receipt) { followers.Advance(r.LastSeq) },
	}
	go m.writer.run(ctx) // conduct waits for its state to say that it has ended
}
