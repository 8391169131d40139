package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// lastBatch is what the latest attempt to commit held, for when its reply is lost.
type lastBatch struct {
	number            int64
	results, failures int64
}

// A care is how a commit looks for the rows that the database refuses.
type care int

const (
	allAtOnce care = iota
	byHalves       // under savepoints
	oneByOne       // for a trigger that ends the whole transaction
)

// errRestart says that a refusal has ended the transaction.
var errRestart = errors.New("the commit must start again")

// An attempt is one try at storing a batch.
type attempt struct {
	*transaction
	survey *survey
	care   care
}

func (o *owner) Commit(ctx context.Context, b *store.Batch) (store.Receipt, error) {
	if o.commitStaged(ctx, b.Number) {
		return o.receipt(b), nil
	}
	refused := map[int]string{}
	// Each round takes more care than the last or knows of one more refusal, so the loop ends.
	for level := allAtOnce; ; level = min(level+1, oneByOne) {
		known := len(refused)
		err := o.change(ctx, func(tx *transaction) error { return tx.storeBatch(ctx, b, level, refused) })
		switch {
		case err == nil:
			return o.receipt(b), nil
		case level == allAtOnce && errors.Is(err, ErrRefused):
		case errors.Is(err, errRestart) && (level < oneByOne || len(refused) > known):
		default:
			return store.Receipt{}, err
		}
	}
}

func (o *owner) receipt(b *store.Batch) store.Receipt {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := store.Receipt{LastSeq: o.state.lastSeq}
	if o.last.number == b.Number {
		r.Results, r.Failures = o.last.results, o.last.failures
	}
	for _, text := range slices.Sorted(maps.Keys(o.warnings)) {
		if !o.warnings[text] {
			r.Warnings, o.warnings[text] = append(r.Warnings, text), true
		}
	}
	return r
}

func (tx *transaction) storeBatch(ctx context.Context, b *store.Batch, level care, refused map[int]string) error {
	if b.Number < 1 {
		return fmt.Errorf("batch numbers start at 1, not at %d", b.Number)
	}
	if b.Number <= tx.lastBatch {
		return nil
	}
	if err := tx.needTables(); err != nil {
		return err
	}
	s, err := newSurvey(tx.catalog, tx.dialect, tx.name, b, refused)
	if err != nil {
		return err
	}
	if s.changed {
		old := tx.catalog
		tx.catalog, tx.edited = s.catalog, true
		if err := tx.migrate(ctx, old); err != nil {
			return err
		}
	}
	if level > allAtOnce {
		tx.queueIf(tx.dialect.CheckAtOnce)
	}
	a, firstSeq := attempt{tx, s, level}, tx.lastSeq
	if err := a.storeResults(ctx); err != nil {
		return err
	}
	return a.storeRest(ctx, firstSeq)
}

func (a attempt) storeResults(ctx context.Context) error {
	for _, b := range a.survey.bindings {
		if len(b.stored) == 0 {
			continue
		}
		err := a.load(ctx, a.writer(a.survey, b, false), b.stored, func(offset int, why error) error {
			a.survey.refused[offset], b.failed = why.Error(), append(b.failed, offset)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storeRest follows storeResults with the failures and the campaign's row.
func (a attempt) storeRest(ctx context.Context, firstSeq int64) error {
	a.removeFailures(a.survey.retried)
	last := lastBatch{number: a.survey.batch.Number, results: a.lastSeq - firstSeq}
	for _, b := range a.survey.bindings {
		if err := a.storeFailures(ctx, b); err != nil {
			return err
		}
		last.failures += int64(len(b.failed))
	}
	a.lastBatch, a.owner.last = last.number, last
	a.Queue("UPDATE "+campaignsTable+" SET last_batch = $2, last_seq = $3 WHERE name = $1", a.name, a.lastBatch, a.lastSeq)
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

func (a attempt) storeFailures(ctx context.Context, b *binding) error {
	b.failed = slices.DeleteFunc(b.failed, func(offset int) bool { // a later record in this batch replaces it
		return a.survey.retried[value.ID(a.survey.batch.Records[offset:])] > offset
	})
	if len(b.failed) == 0 {
		return nil
	}
	w := a.writer(a.survey, b, true)
	return a.load(ctx, w, b.failed, func(offset int, _ error) error {
		w.bare = true
		defer func() { w.bare = false }()
		return a.load(ctx, w, []int{offset}, func(_ int, why error) error {
			return fmt.Errorf("table %q refuses a failure: %v; remove the constraint or trigger from it", a.Failures, why) //nolint:errorlint // no longer a refusal of one row
		})
	})
}

// load stores records, and hands each that the database refuses to refuse.
func (a attempt) load(ctx context.Context, w *writer, offsets []int, refuse func(offset int, why error) error) error {
	if a.care == allAtOnce {
		return w.load(ctx, offsets)
	}
	if a.care == byHalves || len(offsets) == 1 {
		a.Queue("SAVEPOINT farmrun")
		why := w.load(ctx, offsets)
		if why == nil {
			a.Queue("RELEASE farmrun")
			return nil
		}
		if !errors.Is(why, ErrRefused) {
			return why
		}
		if _, err := a.Exec(ctx, "ROLLBACK TO farmrun"); isAway(err) {
			return err
		} else if err != nil {
			if len(offsets) == 1 && !w.shape.failures {
				a.survey.refused[offsets[0]] = why.Error()
			}
			return Mark(errRestart, why)
		}
		a.Queue("RELEASE farmrun")
		if len(offsets) == 1 {
			return refuse(offsets[0], why)
		}
	}
	middle := len(offsets) / 2
	if err := a.load(ctx, w, offsets[:middle], refuse); err != nil {
		return err
	}
	return a.load(ctx, w, offsets[middle:], refuse)
}
