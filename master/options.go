package master

import (
	"time"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/master/internal/shutdown"
)

// Options are what a master is told to do.
type Options struct {
	Plan      func() (*campaign.Plan, error) // may take time
	Resume    campaign.OpenOptions
	Limit     int64 // the most tasks to run; 0 for no limit
	InProcess bool  // isolation: none, whatever the config says
	Transport string
	Job       string // the batch job's identifier, if there is one
	// IdleWarning says what a layout of ranks leaves unused of the batch job, or returns "".
	IdleWarning func(ranksOnHosts map[string]int, size config.Size) string
	Supervised  bool // a job that dies is launched again

	Started   time.Time
	Deadline  time.Time     // by which the process must have ended; zero for none
	StopGrace time.Duration // the config's stop_grace, which is needed before the plan is made
	Stops     <-chan StopRequest

	Listener event.Listener
	Ended    func(event.Outcome)
	// More, if set, tells after Ended whether another master follows on the same ranks. It is given
	// the reason of any request to stop.
	More func(stop string) bool
}

// A StopRequest tells a master to end the run early.
type StopRequest struct {
	Reason   string
	AtOnce   bool // with no grace for running tasks
	Relaunch bool // the job is ending, and not the run
}

// Margin returns how long before its deadline a run stops handing out tasks.
func Margin(started, deadline time.Time) time.Duration {
	return shutdown.Margin(started, deadline)
}
