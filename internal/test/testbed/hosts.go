package testbed

import "testing"

// Hosts is a [Network] that belongs to one test, and fails it on any error.
type Hosts struct {
	*Network
	t testing.TB
}

// NewHosts makes n hosts, which are removed when the test ends.
func NewHosts(t testing.TB, n int) *Hosts {
	t.Helper()
	w, err := StartNetwork(n)
	must(t, err)
	cleanup(t, w.Close)
	return &Hosts{w, t}
}

// Cut is [Network.Cut].
func (h *Hosts) Cut(i, j int) { h.t.Helper(); must(h.t, h.Network.Cut(i, j)) }

// Mend is [Network.Mend].
func (h *Hosts) Mend(i, j int) { h.t.Helper(); must(h.t, h.Network.Mend(i, j)) }
