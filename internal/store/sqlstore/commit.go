package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A search is how a commit looks for the rows that the database refuses.
type search int

const (
	allAtOnce search = iota
	byHalves         // under savepoints
	oneByOne         // for a trigger that ends the whole transaction
)

// errRestart says that a refusal has ended the transaction.
var errRestart = errors.New("the commit must start again")

// A loader is one try at loading a batch into its tables.
type loader struct {
	*transaction
	plan   *plan
	search search
}

// Commit is where a batch commits. Its rows and its number go in one transaction, so a batch
// that comes again is known by its number, and skipped.
func (o *owner) Commit(ctx context.Context, b *store.Batch) (store.Receipt, error) {
	if o.finishPreload(ctx, b.Number) {
		return o.receipt(b.Number), nil
	}
	if o.lease.joined && b.Run == o.Run() {
		if err := o.commitJoined(ctx, b); err == nil {
			return o.receipt(b.Number), nil
		} else if isAway(err) {
			return store.Receipt{}, err
		}
	}
	change := o.tryChange // the run spools its own batches while the store is away
	if b.Run != o.Run() {
		change = o.change
	}
	refused := map[int]string{}
	// Each round searches more finely than the last or knows of one more refusal, so the loop ends.
	for level := allAtOnce; ; level = min(level+1, oneByOne) {
		known := len(refused)
		err := change(ctx, func(tx *transaction) error { return tx.storeBatch(ctx, b, level, refused) })
		switch {
		case err == nil:
			return o.receipt(b.Number), nil
		case level == allAtOnce && errors.Is(err, ErrRefused):
		case errors.Is(err, errRestart) && (level < oneByOne || len(refused) > known):
		default:
			return store.Receipt{}, err
		}
	}
}

func (tx *transaction) storeBatch(ctx context.Context, b *store.Batch, level search, refused map[int]string) error {
	if b.Number < 1 {
		return fmt.Errorf("batch numbers start at 1, not at %d", b.Number)
	}
	if b.Number <= tx.lastBatch {
		return nil
	}
	if err := tx.needTables(); err != nil {
		return err
	}
	if err := tx.upgrade(ctx); err != nil {
		return err
	}
	p, err := newPlan(tx.catalog, tx.dialect, tx.name, b, refused)
	if err != nil {
		return err
	}
	if p.changed {
		// A column that has become float may not hold a whole number from earlier in the batch.
		p, err = newPlan(p.catalog, tx.dialect, tx.name, b, refused)
		if err != nil {
			return err
		}
		old := tx.catalog
		tx.catalog, tx.edited = p.catalog, true
		if err := tx.migrate(ctx, old); err != nil {
			return err
		}
	}
	if level > allAtOnce {
		tx.queueIf(tx.dialect.CheckAtOnce)
	}
	l := loader{tx, p, level}
	firstSeq := tx.lastSeq
	if err := l.storeResults(ctx); err != nil {
		return err
	}
	return l.storeRest(ctx, firstSeq)
}

func (l loader) storeResults(ctx context.Context) error {
	for _, b := range l.plan.bindings {
		if len(b.stored) == 0 {
			continue
		}
		err := l.load(ctx, l.newEncoder(l.plan, b, false), b.stored, func(offset int, why error) error {
			l.plan.refused[offset] = why.Error()
			b.failed = append(b.failed, offset)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storeRest follows storeResults with the failures and the campaign's row.
func (l loader) storeRest(ctx context.Context, firstSeq int64) error {
	l.removeFailures(l.plan.retried)
	last := batchCounts{number: l.plan.batch.Number, results: l.lastSeq - firstSeq}
	for _, b := range l.plan.bindings {
		if err := l.storeFailures(ctx, b); err != nil {
			return err
		}
		last.failures += int64(len(b.failed))
	}
	l.lastBatch, l.stored = last.number, last
	l.Queue("UPDATE "+campaignsTable+" SET last_batch = $2, last_seq = last_seq + $3 WHERE name = $1", l.name, last.number, last.results)
	if l.member != 0 {
		l.Queue("UPDATE "+leasesTable+" SET version = $4"+memberSQL, l.name, l.token, l.member, last.number)
	}
	return nil
}

func (tx *transaction) removeFailures(retried map[value.ID]int) {
	const perStatement = 500
	for ids := range slices.Chunk(slices.Collect(maps.Keys(retried)), perStatement) {
		places, args := make([]string, len(ids)), make([]any, len(ids))
		for i, id := range ids {
			places[i], args[i] = fmt.Sprint("$", i+1), id.String()
		}
		tx.Queue("DELETE FROM "+store.Quote(tx.Failures)+" WHERE _id IN ("+strings.Join(places, ", ")+")", args...)
	}
}

func (l loader) storeFailures(ctx context.Context, b *binding) error {
	b.failed = slices.DeleteFunc(b.failed, func(offset int) bool { // a later record in this batch replaces it
		return l.plan.retried[value.ID(l.plan.batch.Records[offset:])] > offset
	})
	if len(b.failed) == 0 {
		return nil
	}
	bare := l.newEncoder(l.plan, b, true) // for a second try, in case the table refuses a parameter
	bare.omitParams = true
	return l.load(ctx, l.newEncoder(l.plan, b, true), b.failed, func(offset int, _ error) error {
		return l.load(ctx, bare, []int{offset}, func(_ int, why error) error {
			return fmt.Errorf("table %q refuses a failure: %v; remove the constraint or trigger from it", l.Failures, why) //nolint:errorlint // no longer a refusal of one row
		})
	})
}

// load stores records, and hands each that the database refuses to refuse.
func (l loader) load(ctx context.Context, e *encoder, offsets []int, refuse func(offset int, why error) error) error {
	if l.search == allAtOnce {
		return e.load(ctx, offsets)
	}
	if l.search == byHalves || len(offsets) == 1 {
		l.Queue("SAVEPOINT farmrun")
		why := e.load(ctx, offsets)
		if why == nil {
			l.Queue("RELEASE farmrun")
			return nil
		}
		if !errors.Is(why, ErrRefused) {
			return why
		}
		if _, err := l.Exec(ctx, "ROLLBACK TO farmrun"); isAway(err) {
			return err
		} else if err != nil {
			if len(offsets) == 1 && !e.shape.failures {
				l.plan.refused[offsets[0]] = why.Error()
			}
			return WithKind(errRestart, why)
		}
		l.Queue("RELEASE farmrun")
		if len(offsets) == 1 {
			return refuse(offsets[0], why)
		}
	}
	middle := len(offsets) / 2
	if err := l.load(ctx, e, offsets[:middle], refuse); err != nil {
		return err
	}
	return l.load(ctx, e, offsets[middle:], refuse)
}

// batchCounts is how many rows of each kind a batch has.
type batchCounts struct {
	number            int64
	results, failures int64
}

// receipts keeps what the next receipt must tell. It is noted before each COMMIT, so that a
// batch whose reply was lost still gets its receipt when it comes again.
type receipts struct {
	last     batchCounts
	warnings []string // each once, in the order of their noting
	given    int      // how many of them earlier receipts held
}

func (r *receipts) note(stored batchCounts, warnings []string) {
	r.last = cmp.Or(stored, r.last)
	for _, text := range warnings {
		if !slices.Contains(r.warnings, text) {
			r.warnings = append(r.warnings, text)
		}
	}
}

func (r *receipts) take(batch, lastSeq int64) store.Receipt {
	out := store.Receipt{LastSeq: lastSeq, Warnings: slices.Sorted(slices.Values(r.warnings[r.given:]))}
	r.given = len(r.warnings)
	if r.last.number == batch {
		out.Results, out.Failures = r.last.results, r.last.failures
	}
	return out
}
