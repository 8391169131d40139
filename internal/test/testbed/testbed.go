// Package testbed starts the real things that tests and benchmarks run against: PostgreSQL, MPI launchers,
// built programs, and hosts made of network namespaces. All of it stays on this machine, and goes away
// with the process that started it, even one that is killed.
//
// Functions that take a [testing.TB] fail the test when something is missing; they never skip.
// [StartCluster], [StartNetwork] and [FindMPIs] return errors instead, for commands.
package testbed

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

// maxWait bounds every wait. It is generous, because tests share small machines.
const maxWait = 60 * time.Second

// Main is a package's TestMain. After the tests it stops the shared cluster and removes built programs.
func Main(m *testing.M) {
	code := m.Run()
	if err := Close(); err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

// Close is the clean-up of [Main], for a TestMain that has more to do.
func Close() error {
	return errors.Join(closeSharedCluster(), removePrograms())
}

// Eventually waits until done returns true, and fails the test if that takes more than a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	must(t, waitFor(what, done))
}

func waitFor(what string, done func() bool) error {
	deadline := time.Now().Add(maxWait)
	// Some conditions start processes, so a long wait asks seldom.
	for interval := time.Millisecond; !done(); interval = min(interval*5/4, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v in vain for: %s", maxWait, what)
		}
		time.Sleep(interval)
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cleanup calls release when the test ends, and reports its error.
func cleanup(t testing.TB, release func() error) {
	t.Cleanup(func() {
		if err := release(); err != nil {
			t.Error(err)
		}
	})
}
