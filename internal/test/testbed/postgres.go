package testbed

import (
	"sync"
	"testing"
)

var shared struct {
	sync.Mutex
	cluster *Cluster
}

// Database returns the URL of a fresh database in a cluster that the whole test binary shares.
func Database(t testing.TB) string {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	var err error
	if shared.cluster == nil {
		shared.cluster, err = StartCluster()
		must(t, err)
	}
	url, err := shared.cluster.CreateDatabase()
	must(t, err)
	return url
}

func closeSharedCluster() error {
	shared.Lock()
	defer shared.Unlock()
	c := shared.cluster
	if c == nil {
		return nil
	}
	shared.cluster = nil
	return c.Close()
}

// Postgres is a [Cluster] that belongs to one test, and fails it on any error.
type Postgres struct {
	*Cluster
	t testing.TB
}

// NewPostgres starts a cluster that the test may stop and kill. It is removed when the test ends.
func NewPostgres(t testing.TB, opts ...ClusterOption) *Postgres {
	t.Helper()
	c, err := StartCluster(opts...)
	must(t, err)
	cleanup(t, c.Close)
	return &Postgres{c, t}
}

// Start is [Cluster.Start].
func (p *Postgres) Start() { p.t.Helper(); must(p.t, p.Cluster.Start()) }

// Stop is [Cluster.Stop].
func (p *Postgres) Stop() { p.t.Helper(); must(p.t, p.Cluster.Stop()) }

// Kill is [Cluster.Kill].
func (p *Postgres) Kill() { p.t.Helper(); must(p.t, p.Cluster.Kill()) }
