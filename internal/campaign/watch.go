package campaign

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
	"github.com/farmrun/farmrun/internal/store"
)

// A watchingOwner notices when the code is edited during a run, and records from which result on,
// before it stores that one. The run goes on: its user may well decide to keep the results.
type watchingOwner struct {
	store.Owner
	plan     *Plan
	notice   func(string)
	stop     context.CancelFunc
	recorded bool

	mu       sync.Mutex
	next     time.Time // no look before this, so that many files take a small share of the time
	lastSeq  int64     // committed
	cleanSeq int64     // committed before the last look that found no edit
	edited   string
}

func watch(owner store.Owner, p *Plan, notice func(string)) store.Owner {
	if len(p.code.live) == 0 {
		return owner
	}
	last := owner.Campaign().LastSeq
	ctx, stop := context.WithCancel(context.Background())
	w := &watchingOwner{Owner: owner, plan: p, notice: notice, stop: stop, lastSeq: last, cleanSeq: last}
	go func() { // an edit may be undone before the next commit
		for ctx.Err() == nil {
			w.look(false)
			time.Sleep(clock.Heartbeat / 4)
		}
	}()
	return w
}

// look returns the file that has been edited, if any has.
func (w *watchingOwner) look(now bool) (edited string, after int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	began, code := time.Now(), &w.plan.code
	if w.edited != "" || !now && began.Before(w.next) {
		return w.edited, w.cleanSeq
	}
	for name, before := range code.live {
		if digest, err := code.reader.Digest(name); err == nil && digest != before { // an editor may remove it for a moment
			w.edited = name
			w.notice(fmt.Sprintf("%s has changed during the run. The run goes on, but its further results may be of either version, "+
				"and are stale even if the change is undone", w.plan.Show(code.reader.Path(name))))
			return w.edited, w.cleanSeq
		}
	}
	w.cleanSeq, w.next = w.lastSeq, began.Add(50*time.Since(began))
	return "", 0
}

func (w *watchingOwner) record(ctx context.Context, now bool) error {
	edited, after := w.look(now)
	if edited == "" || w.recorded {
		return nil
	}
	def := w.Campaign().Definition
	marked := *def.Fingerprint
	if marked.Edited == "" || after < marked.EditedAfter { // a joined run may have seen it first
		marked.Edited, marked.EditedAfter = edited, after
	}
	def.Fingerprint = &marked
	err := w.Define(ctx, def, w.plan.Signatures, false)
	w.recorded = err == nil
	return err
}

func (w *watchingOwner) Commit(ctx context.Context, b *store.Batch) (store.Receipt, error) {
	if err := w.record(ctx, false); err != nil {
		return store.Receipt{}, err
	}
	receipt, err := w.Owner.Commit(ctx, b)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastSeq = max(w.lastSeq, receipt.LastSeq)
	return receipt, err
}

func (w *watchingOwner) Release(ctx context.Context, outcome string) error {
	w.stop()
	_ = w.record(ctx, true) // the next run still finds the edit, unless it is undone
	w.mu.Lock()
	w.plan.code.reader.Save()
	w.next = time.Now().Add(time.Hour)
	w.mu.Unlock()
	return w.Owner.Release(ctx, outcome)
}
