package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
)

// A Supply is the answer to the demands so far.
type Supply struct {
	Tasks     int64 // that have been leased since the last one
	Sampled   bool
	Exhausted bool  // other live runs hold all that is left
	Stored    int64 // results of all runs, since this one joined
}

// Ask says what the master wants. It does not wait.
func (m *Member) Ask(d Demand) {
	m.mu.Lock()
	before, total := m.demand, m.total
	m.demand = d
	urgent := d.Most > total && before.Most <= total || d.Least > total && before.Least <= total || d.Sample != before.Sample || d.Settled != before.Settled || d.Leaving != before.Leaving
	m.mu.Unlock()
	if urgent { // an unmet demand is tried again at the usual interval
		m.change(func() {})
	}
}

// Collect makes the tasks that have been leased the next of the remaining ones. Its error ends the run.
func (c *Owned) Collect() (s Supply, err error) {
	m := c.Member
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.leased {
		s.Tasks += l.to - l.from
	}
	sampling := m.demand.Sample > 0
	if s.Tasks > 0 { // the next demand is a new one
		m.demand = Demand{}
	}
	if r := c.Remaining; sampling && s.Tasks > 0 { // a sample goes before the reserve
		r.leased = slices.Concat(m.leased, r.leased)
	} else {
		r.leased = append(r.leased, m.leased...)
	}
	m.leased = nil
	s.Sampled, s.Exhausted, s.Stored = m.sampled, m.exhausted && s.Tasks == 0, max(0, m.lastSeq-c.joinedAt)
	switch away := time.Since(m.errSince); {
	case m.err == nil:
	case !errors.Is(m.err, store.ErrAway):
		err = m.err
	case m.demand.Settled && away > clock.StoreAway:
		err = fmt.Errorf("gave up after %s: %w", event.Duration(away), m.err)
	}
	return s, err
}

// GiveBack ends the lease of the last n remaining tasks, and of those at some positions that were handed out before.
func (c *Owned) GiveBack(n int64, positions []int64) {
	m, r := c.Member, c.Remaining
	m.change(func() {
		m.total -= n + int64(len(positions))
		m.unwanted = append(m.unwanted, spansOf(positions)...)
		for n > 0 {
			last := &r.leased[len(r.leased)-1]
			from := max(last.from, last.to-n)
			m.unwanted = append(m.unwanted, span{from, last.to})
			n -= last.to - from
			last.to = from
			if last.from == last.to {
				r.leased = r.leased[:len(r.leased)-1]
			}
		}
		m.demand.Least, m.demand.Most = min(m.demand.Least, m.total), min(m.demand.Most, m.total)
	})
}

// A memberOwner commits for a member. It publishes folders only while the tasks are surely still its own,
// and so not while the store is away: a spool of a joined run names the folders that it has yet to publish.
type memberOwner struct {
	store.Owner
	campaign  *Owned
	published int64 // the last such batch
}

func (o *memberOwner) Commit(ctx context.Context, b *store.Batch) (store.Receipt, error) {
	c, m := o.campaign, o.campaign.Member
	if c.plan.HasFolders && b.Number > o.published {
		err := m.confirm(ctx)
		if err == nil {
			err = c.Publish(ctx, b.Records)
		}
		if err != nil {
			return store.Receipt{}, err
		}
		o.published = b.Number
	}
	receipt, err := o.Owner.Commit(ctx, b)
	if errors.Is(err, store.ErrAway) {
		m.change(func() { m.blocked = true })
	}
	if err != nil {
		return receipt, err
	}
	c.RemoveLeftovers(b.Records)
	var positions []int64
	_ = eachRecord(b, func(r *store.Record) { positions = append(positions, r.Position) }) // the store has read them
	stored := spansOf(positions)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored = append(m.stored, stored...)
	receipt.LastSeq = max(receipt.LastSeq, m.lastSeq)
	return receipt, nil
}

// confirm returns nil if this run is a member, and will be for a moment yet.
func (m *Member) confirm(ctx context.Context) error {
	if m.sure() {
		return nil
	}
	if _, _, err := m.look(ctx); err != nil || m.sure() {
		return err
	}
	return fmt.Errorf("%w: this run has yet to renew its lease", store.ErrAway)
}

func (m *Member) sure() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.sureUntil)
}

// Feeding is part of output.Turn.
func (m *Member) Feeding() (feeding, sure bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.feeding, time.Now().Before(m.sureUntil)
}

// LastSeq is part of output.Turn.
func (m *Member) LastSeq() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastSeq
}

// Cursor is part of output.Turn.
func (m *Member) Cursor(key string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.saved[key]
}

// SaveCursor is part of output.Turn.
func (m *Member) SaveCursor(key string, seq int64) { m.change(func() { m.cursors[key] = seq }) }
