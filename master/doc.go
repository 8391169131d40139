// Package master is rank 0. Programs use package farm, which calls it; its functions take
// internal types, and are not for use outside this module.
//
// One thread turns the loop. It receives, tells three pure state machines, and does what they
// decide. It never waits for anything else:
//
//	         receive ring (transport)                        sends to workers
//	                  |                                             ^
//	                  v                                             |
//	             receive.go --events--> membership --effects--> workers.go
//	                  |                 scheduler  --effects--> dispatch.go
//	          results |                 shutdown   --effects--> stop.go
//	                  v
//	              queue.go             storage.go: tells the scheduler of freed charge
//	- - - - - - - - - | - - - - - - - - - - ^ - - - - the writer's goroutine
//	                  +-----> writer.go ----+
//	                           |     \
//	                         store   spool
//
// The queue is bounded by the scheduler's credits, so a slow store slows the handing out of
// tasks, and never a worker's send. phase.go has the order in which a run does things. Whatever
// may take time, such as opening the campaign, runs in a goroutine while the loop turns.
package master
