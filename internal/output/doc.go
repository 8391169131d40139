// Package output takes results from the store to files and sinks.
//
// [Export] writes one table once (export.go). During a run, [Follow] gives each sink of the config
// (sinks.go) a goroutine (follower.go) that reads pages from the store (pages.go) and delivers them
// at the sink's own pace. The built-in sinks are in filesink.go and execsink.go, and the formats in
// package flat.
package output
