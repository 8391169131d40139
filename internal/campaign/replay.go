package campaign

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A Replay is what earlier runs stored. The results wait in a file with no name, so that
// they take no memory and a driver needs no store to go on.
type Replay struct {
	tasks  map[value.ID]*stored
	places map[place]*stored
	file   *os.File
}

type place struct {
	function string
	position int64
}

type stored struct {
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
	r := &Replay{tasks: map[value.ID]*stored{}, places: map[place]*stored{}}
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
	if r.file, err = os.CreateTemp("", "farmrun-replay-"); err != nil {
		return err
	}
	if err := os.Remove(r.file.Name()); err != nil {
		return err
	}
	out, offset := bufio.NewWriterSize(r.file, 1<<20), int64(0)
	for _, table := range c.Owner.Campaign().Tables {
		for _, failed := range []bool{false, true} {
			q := store.Query{Function: table.Function, Failures: failed, Outside: true, Encoded: !failed}
			err := c.Store.Read(ctx, q, func(*store.Table) error { return nil }, func(row *store.Row) error {
				body := row.Encoded
				if failed {
					body = store.AppendFailure(nil, row.Failure)
				}
				r.tasks[row.ID] = &stored{
					offset: offset, size: len(body), position: row.Position, asked: store.NoPosition,
					failed: failed, retry: failed && c.MeetFailure(row.Run),
				}
				r.places[place{table.Function, row.Position}] = r.tasks[row.ID]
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

func (r *Replay) read(s *stored, into *Outcome) error {
	body := make([]byte, s.size)
	if _, err := r.file.ReadAt(body, s.offset); err != nil {
		return fmt.Errorf("reading a stored result: %w", err)
	}
	into.Set(body, s.failed)
	return nil
}
