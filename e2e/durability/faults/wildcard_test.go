package faults

import (
	"testing"

	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

// Nothing tells these nodes their addresses, which settling checks. Each has a
// host of its own, so a node that announced a loopback address would be lost.
func TestNodesBoundToEveryAddressFindTheirOwn(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Hosts: true, Args: []string{"--bind", "0.0.0.0"}})
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	rig.Check(t, c.RestartAll())
	c.MustSettle(t)
	writers.MustLoseNothing(t)
}
