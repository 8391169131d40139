package mpi

import (
	"runtime"
	"time"
)

// crowded reports whether this host has far more ranks than cores. A rank that is bound to
// one core cannot tell how many the host has, hence the least number of ranks.
func crowded() bool {
	job, _ := launched()
	return job.LocalSize >= 8 && job.LocalSize > 2*runtime.NumCPU()
}

// napLonger lets this thread's sleeps overrun on a crowded host, until restore is called.
// While MPIs start and finish they poll with sleeps of microseconds, and the ranks that
// wait take the cores from those that they wait for.
func napLonger() (restore func()) {
	const setTimerSlack, getTimerSlack = 29, 30 // Linux's PR_SET_TIMERSLACK and PR_GET_TIMERSLACK
	prctl := symbol(globalScope, "prctl")
	if prctl == 0 || !crowded() {
		return func() {}
	}
	before := max(call(prctl, getTimerSlack, 0, 0, 0, 0), 0) // setting 0 restores the default
	call(prctl, setTimerSlack, uintptr(5*time.Millisecond), 0, 0, 0)
	return func() { call(prctl, setTimerSlack, uintptr(before), 0, 0, 0) }
}
