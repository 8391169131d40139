package campaign

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

// mostPlaces is the largest sweep whose places are compared. It takes some 300 MB.
const mostPlaces = 10_000_000

// planPlaces refuses a pattern in `out` that gives two tasks one folder.
func (p *Plan) planPlaces() (err error) {
	p.places, err = command.NewPlaces(p.Out, p.Names)
	if err == nil && p.places != nil {
		err = p.comparePlaces()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Place("out"), err)
	}
	return nil
}

func (p *Plan) comparePlaces() error {
	if p.Sweep.Len() > mostPlaces {
		return fmt.Errorf("`out` serves up to %s; remove it", event.Count(mostPlaces, "task"))
	}
	all, seen := allTasks(p.Sweep, Define(p, "", nil)), make(map[uint64]int64, p.Sweep.Len())
	return p.eachPlace(all, func(t *Task, place string) error {
		earlier, taken := seen[xxh3.HashString(place)]
		if !taken {
			seen[xxh3.HashString(place)] = t.Position
			return nil
		}
		remedy, cursor := "{_replicate}", p.Sweep.Cursor()
		values, _, _ := cursor.At(earlier) // it has been read
		for i, item := range t.Params.Items() {
			if !value.Equal(item, values[i]) {
				remedy = "{" + p.Names[i] + "}"
			}
		}
		if strings.Contains(p.Out, remedy) {
			remedy = "{_id}"
		}
		return fmt.Errorf("two tasks would have the folder %s; add %s to `out`", place, remedy)
	})
}

func (p *Plan) eachPlace(tasks *Remaining, each func(t *Task, place string) error) error {
	var t Task
	c := &task.Context{SlotInfo: &task.SlotInfo{Seed: p.Seed}}
	for range tasks.Len {
		if err := tasks.Next(&t); err != nil {
			return err
		}
		c.ID, c.Replicate = t.ID, t.Replicate
		place, err := p.places.Of(c, t.Params)
		if err == nil {
			err = each(&t, place)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkPlaces refuses to run a task whose place is taken: by files that are not the campaign's, or by
// the folder of another task's stored result.
func (c *Owned) checkPlaces(ctx context.Context) error {
	if _, err := os.Stat(c.Folders.Root()); err != nil || c.plan.places == nil {
		return nil
	}
	others, remaining := map[value.ID]string{}, *c.Remaining
	err := c.plan.eachPlace(&remaining, func(t *Task, place string) error {
		id, err := c.Folders.Occupant(place)
		if id != (value.ID{}) && id != t.ID {
			others[id] = place
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w; move it away, or change `out`", c.plan.Place("out"), err)
	}
	if len(others) == 0 {
		return nil
	}
	taken := ""
	err = c.Owner.Known(ctx, func(k store.Known) {
		if place := others[k.ID]; place != "" && !k.Failed {
			taken = place
		}
	})
	if taken != "" {
		return fmt.Errorf("%s: %s holds the files of a stored result with other parameters; add the one that differs to `out`, or remove that result with `farmrun forget`",
			c.plan.Place("out"), taken)
	}
	return err
}
