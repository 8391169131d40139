package campaign

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A Replay is what earlier runs stored. The results wait in a file with no name, so that
// they take no memory and a driver needs no store to go on.
type Replay struct {
	tasks  map[value.ID]*storedTask
	places map[taskPlace]*storedTask
	file   *os.File
}

type taskPlace struct {
	function string
	position int64
}

// A storedTask tells where a task's outcome lies in the file, and what this run made of it.
type storedTask struct {
	offset    int64
	size      int
	position  int64 // in the store
	asked     int64 // the position at which this run's driver asked for it, or NoPosition
	failed    bool
	retry     bool
	displaced bool // this run put another task at its position
}

// LoadReplay reads a campaign's results and failures. The caller must Close the Replay.
func LoadReplay(ctx context.Context, c *Owned) (*Replay, error) {
	r := &Replay{tasks: map[value.ID]*storedTask{}, places: map[taskPlace]*storedTask{}}
	if c.Counts == (store.Counts{}) {
		return r, nil
	}
	if err := r.load(ctx, c); err != nil {
		r.Close()
		return nil, fmt.Errorf("reading the stored results for the driver's replay: %w", err)
	}
	return r, nil
}

func (r *Replay) load(ctx context.Context, c *Owned) (err error) {
	r.file, err = os.CreateTemp("", "farmrun-replay-")
	if err != nil {
		return err
	}
	if err := os.Remove(r.file.Name()); err != nil {
		return err
	}
	out := bufio.NewWriterSize(r.file, 1<<20)
	var offset int64
	for _, table := range c.Owner.Campaign().Tables {
		for _, failed := range []bool{false, true} {
			q := store.Query{Function: table.Function, Failures: failed, Outside: true, Encoded: !failed}
			err := c.Store.Read(ctx, q, func(*store.Table) error { return nil }, func(row *store.Row) error {
				body := row.Encoded
				if failed {
					body = store.AppendFailure(nil, row.Failure)
				}
				r.tasks[row.ID] = &storedTask{
					offset: offset, size: len(body), position: row.Position, asked: store.NoPosition,
					failed: failed, retry: failed && c.countFailure(row.Run),
				}
				r.places[taskPlace{table.Function, row.Position}] = r.tasks[row.ID]
				offset += int64(len(body))
				_, err := out.Write(body)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// Close frees the file.
func (r *Replay) Close() {
	if r.file != nil {
		_ = r.file.Close()
	}
}

// replay answers t from the store, unless it is new or a failure that is to run again.
func (d *Driver) replay(t *DrivenTask, function string) error {
	s := d.Replay.tasks[t.ID]
	if s == nil {
		if other := d.Replay.places[taskPlace{function, t.Position}]; other != nil {
			other.displaced = true
		}
		return nil
	}
	s.asked = t.Position
	if s.retry {
		t.Retried = true
		return nil
	}
	t.Stored = true
	if s.failed {
		d.Failed.Add(1)
	} else {
		d.Done.Add(1)
	}
	body := make([]byte, s.size)
	if _, err := d.Replay.file.ReadAt(body, s.offset); err != nil {
		return fmt.Errorf("reading a stored result: %w", err)
	}
	t.Set(body, s.failed)
	return nil
}

// Renumber gives the stored rows the positions at which this run asked for them. After a
// driver that went to its end, rows that it did not ask for are outside the campaign.
func (d *Driver) Renumber(ctx context.Context, owner store.Owner, complete bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	total := d.Total.Load()
	unasked := 0
	moves := map[value.ID]int64{}
	for id, s := range d.Replay.tasks {
		if s.asked != s.position && (complete || s.asked != store.NoPosition) {
			moves[id] = s.asked
		}
		// A driver that was stopped might yet have asked for it, unless another task took its
		// place. Even that is no sign where calls from several goroutines come in any order.
		if s.asked == store.NoPosition && s.position != store.NoPosition && (complete || s.displaced && !d.overlapped.Load()) {
			unasked++
		}
	}
	if !complete {
		total = max(total, owner.Campaign().Total)
	}
	if unasked > 0 {
		d.Notice(fmt.Sprintf("the driver's replay strayed from what is stored: it never asked for %s, whose rows stay in the tables. "+
			"If nothing was changed, its tasks depend on more than its parameters, its results and farm.Rand", event.Count(unasked, "stored task")))
	}
	return owner.Renumber(ctx, owner.Campaign().Sweep, total, maps.All(moves))
}
