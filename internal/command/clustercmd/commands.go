// Package clustercmd holds the CLUSTER command. It parses requests and words
// replies; package cluster does the work. It may import command and all below.
package clustercmd

import (
	"errors"
	"slices"

	"shoal/cluster"
	"shoal/internal/command"
)

const (
	errDisabled command.Error = "ERR This instance has cluster support disabled"

	reading  = command.Loading | command.Stale | command.OffLoop
	changing = command.Admin | command.Stale | command.NoAsyncLoading | command.OffLoop
)

var varying = []string{"nondeterministic_output"}

// family is the CLUSTER command of one node.
type family struct {
	// cluster is nil on a standalone node.
	cluster *cluster.Cluster
	// edits holds the subcommands that change the cluster, by name.
	edits map[string]edit
}

// Commands returns CLUSTER. On a standalone node, where member is nil,
// each subcommand answers that it is not in a cluster.
func Commands(member *cluster.Cluster) []*command.Spec {
	f := &family{cluster: member, edits: map[string]edit{}}
	subcommands := slices.Concat(f.queries(), f.editSpecs(), f.migrationSpecs(), f.slotData())
	for _, spec := range subcommands {
		run := spec.Run
		spec.Group = command.Cluster
		spec.Run = func(c *command.Call) error {
			// A node of a cluster may have written the log that a standalone one loads.
			if member == nil && !c.Replaying() {
				return errDisabled
			}
			return run(c)
		}
	}
	return []*command.Spec{{
		Name: "CLUSTER", Arity: -2, Group: command.Cluster, Subcommands: subcommands,
		Summary: "Inspects and changes the cluster.",
	}}
}

// worded gives an error of package cluster the code that clients expect.
func worded(err error) error {
	if errors.Is(err, cluster.ErrNoMajority) {
		return command.Error("CLUSTERDOWN " + err.Error())
	}
	return err
}
