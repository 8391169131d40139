package output

import (
	"context"
	"errors"
	"time"

	"github.com/farmrun/farmrun/internal/clock"
)

// A Turn tells a joined run when it is the one that feeds the sinks. Its methods do not wait.
type Turn interface {
	// Feeding also reports whether that is sure to last for a moment yet.
	Feeding() (feeding, sure bool)
	LastSeq() int64 // of all runs
	// Cursor and SaveCursor keep a sink's progress where runs in other folders find it.
	Cursor(key string) int64
	SaveCursor(key string, seq int64)
}

var errTurnOver = errors.New("another run feeds the sinks")

// checkTurn comes before each write to a sink. It waits while the turn is in doubt.
func (g *Followers) checkTurn(ctx context.Context) error {
	for g.turn != nil {
		feeding, sure := g.turn.Feeding()
		if !feeding {
			return errTurnOver
		} else if sure {
			g.Advance(g.turn.LastSeq())
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(clock.Heartbeat / 40):
		}
	}
	return nil
}

// awaitTurn reports whether the turn has come. A run that ends waits for it only if the campaign is
// complete: otherwise one that ends later brings the sinks up to date.
func (g *Followers) awaitTurn(ctx context.Context) (bool, error) {
	for {
		err := g.checkTurn(ctx)
		if err == nil {
			return true, nil
		} else if clock.Closed(g.finishing) && !g.complete.Load() {
			return false, nil
		}
		select {
		case <-ctx.Done():
			return false, errStopped
		case <-time.After(clock.Heartbeat / 40):
		}
	}
}

// Complete says, before Finish, that no run will store more.
func (g *Followers) Complete() { g.complete.Store(true) }
