package cluster

import (
	"context"
	"errors"
)

// FailoverParts are the parts of a node that its failover drives.
type FailoverParts struct{}

// FailoverMode says how much CLUSTER FAILOVER may overrule.
type FailoverMode uint8

// The modes of CLUSTER FAILOVER.
const (
	FailoverDefault FailoverMode = iota
	FailoverForce
	FailoverTakeover
)

// failover gives the node the role that the topology names.
type failover struct {
	c          *Cluster
	topologies <-chan struct{}
}

func newFailover(c *Cluster, _ FailoverParts) (*failover, error) {
	return &failover{c, c.watch()}, nil
}

func (f *failover) run(ctx context.Context) {
	for ctx.Err() == nil {
		v := f.c.View()
		f.c.control.SetRole(!v.Topology.IsMaster(v.Self), false)
		f.c.setService(service{v.Topology.ShardOf(v.Self).Epoch, serving})
		_, _ = await(ctx, f.c, f.topologies)
	}
}

func (f *failover) handOver(context.Context)       {}
func (f *failover) passGate(context.Context) error { return nil }
func (f *failover) offset() int64                  { return 0 }
func (f *failover) manual(context.Context, FailoverMode) error {
	return errors.New("failover is not available")
}
