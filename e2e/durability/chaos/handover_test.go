package chaos

import (
	"fmt"

	"shoal/internal/topology"
)

func terminate(f *fault) error {
	n, err := f.seizeOne()
	if err != nil {
		return err
	}
	if err := n.Terminate(); err != nil {
		return fmt.Errorf("stopping %s: %w", n, err)
	}
	return f.restart(n)
}

func handOver(f *fault) error {
	replicas := f.where(f.view, func(n *topology.Node) bool { return !f.view.IsMaster(n.ID) })
	if len(replicas) == 0 {
		return errNoEffect
	}
	return f.send(f.pick(replicas), "CLUSTER", "FAILOVER")
}

func stepDown(f *fault) error {
	_, err := f.operate("failover", f.pick(f.masters(f.view)).Addr(), "--step-down")
	return err
}
