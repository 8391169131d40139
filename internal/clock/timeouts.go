// Package clock holds the timeouts after which farmrun decides that something has failed, and
// lets a thread that must poll MPI sleep between polls.
//
// FARMRUN_TIME_SCALE multiplies all the timeouts. Tests of faults set it below 1; a site whose
// network or file system pauses for long can set it above 1.
package clock

import (
	"os"
	"strconv"
	"time"
)

// ScaleVariable names the environment variable that multiplies the waits.
const ScaleVariable = "FARMRUN_TIME_SCALE"

var (
	// Heartbeat is the longest that a healthy rank stays silent.
	Heartbeat = scaled(2 * time.Second)
	// Silence is how long a rank may be silent before its tasks go to others.
	Silence = scaled(30 * time.Second)
	// Lease is how long a silent master keeps its campaign in PostgreSQL.
	Lease = scaled(60 * time.Second)
	// StoreAway is how long a run with no task left waits for a store that does not answer.
	StoreAway = scaled(60 * time.Second)
	// Stall is how long nothing may move before the run says who waits for whom.
	Stall = scaled(60 * time.Second)
	// Grace is how long running tasks may go on after a signal to stop.
	Grace = scaled(10 * time.Second)
	// Kill is the time between cancelling an attempt and killing its process.
	Kill = scaled(2 * time.Second)
)

func scaled(d time.Duration) time.Duration {
	if f, err := strconv.ParseFloat(os.Getenv(ScaleVariable), 64); err == nil && f >= 0.01 && f <= 1000 {
		return time.Duration(float64(d) * f)
	}
	return d
}
