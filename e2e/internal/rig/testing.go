package rig

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"shoal/e2e/internal/proc"
)

// Steady has a node timeout, and so a lease, that no pause of a busy machine reaches. A test's Shoal nodes have it.
var Steady = []string{"--cluster-node-timeout", "10000"}

// Empty returns a cluster of no nodes for a test, to which Add adds. The nodes
// are closed when the test ends.
//
// E2E_CLUSTER=valkey runs the test against Valkey, to compare: it fails where
// Shoal promises more.
func Empty(t testing.TB, options Options) *Cluster {
	options.Program = cmp.Or(options.Program, proc.Program(os.Getenv("E2E_CLUSTER")))
	if !options.Brisk && cmp.Or(options.Program, proc.Shoal) == proc.Shoal {
		options.Args = slices.Concat(Steady, options.Args)
	}
	if options.Secured {
		return &Cluster{options: options, newServer: securedServers(t)}
	}
	return &Cluster{options: options, newServer: func(o proc.Options) (*proc.Server, error) {
		return proc.Prepare(t, o), nil
	}}
}

// Run is Start for a test. See Empty.
func Run(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := Empty(t, options)
	if err := c.form(); err != nil {
		t.Fatalf("forming the cluster: %v", err)
	}
	return c
}

// MustAdd is Add that ends the test on an error.
func (c *Cluster) MustAdd(t testing.TB, count int) []*Node {
	t.Helper()
	added, err := c.Add(count)
	Check(t, err)
	return added
}

// MustSettle is Settle that ends the test on an error.
func (c *Cluster) MustSettle(t testing.TB) {
	t.Helper()
	if err := c.Settle(); err != nil {
		t.Fatalf("waiting for the cluster to settle: %v", err)
	}
}

// MustShard returns the master of a key and its first replica, if it has one.
func (c *Cluster) MustShard(t testing.TB, key string) (master, replica *Node) {
	t.Helper()
	master, replicas, err := c.Shard(key)
	Check(t, err)
	return master, cmp.Or(replicas...)
}

// MustView is View that ends the test on an error.
func (n *Node) MustView(t testing.TB) View {
	t.Helper()
	view, err := n.View()
	Check(t, err)
	return view
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
