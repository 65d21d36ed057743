package faults

import (
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// The victim is the raft leader, which is the harder case. The chaos test
// strikes the others.
func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	t.Parallel()
	for _, f := range fault.All {
		t.Run(f.Name, func(t *testing.T) { survive(t, f, rig.Options{Replicas: 1}) })
	}
}

func survive(t *testing.T, f fault.Fault, options rig.Options) {
	options.Args, options.Hosts, options.Brisk = f.Args, f.Partitions, true
	c := start(t, options)
	victim := fault.Leader
	if f.HitsAll {
		victim = fault.Anyone
	}
	result, err := f.Run(c, victim, proc.Patience)
	rig.Check(t, err)
	if lost := result.Lost; len(lost) > 0 {
		t.Errorf("%d acknowledged writes are lost, from %s to %s", len(lost), lost[0], lost[len(lost)-1])
	}
	t.Logf("the longest wait for an acknowledgement was %v", result.LongestGap)
}
