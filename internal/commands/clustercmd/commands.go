// Package clustercmd holds the CLUSTER command. It parses requests and words
// replies; package cluster does the work. It may import engine and all below.
package clustercmd

import (
	"errors"
	"log/slog"
	"slices"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/engine/crossshard"
	"shoal/internal/observe/activity"
	"shoal/internal/observe/followers"
	"shoal/internal/sharing"
	"shoal/storage"
)

const (
	errDisabled engine.Error = "ERR This instance has cluster support disabled"

	reading  = engine.Loading | engine.Stale | engine.OffLoop
	changing = engine.Admin | engine.Stale | engine.NoAsyncLoading | engine.OffLoop
)

var varying = []string{"nondeterministic_output"}

// Parts are what CLUSTER works on, besides the cluster.
type Parts struct {
	Keyspace  *storage.Keyspace
	Activity  *activity.Activity
	Followers *followers.Table
	// Replay runs and logs records, whatever pauses or refuses clients' writes.
	Replay func(records []byte) (int, error)
	// Across returns the node's part in transactions across shards, once it serves clients.
	Across  func() *crossshard.Service
	Sharing *sharing.Node
	Logger  *slog.Logger
}

// family is the CLUSTER command of one node.
type family struct {
	Parts
	// cluster is nil on a standalone node.
	cluster *cluster.Cluster
	// edits holds the subcommands that change the cluster, by name.
	edits map[string]edit
}

// Commands returns CLUSTER. On a standalone node, where member is nil,
// each subcommand answers that it is not in a cluster.
func Commands(member *cluster.Cluster, parts Parts) []*engine.Spec {
	f := &family{Parts: parts, cluster: member, edits: map[string]edit{}}
	subcommands := slices.Concat(f.queries(), f.editSpecs(), f.migrationSpecs(), f.slotData(), f.attemptSpecs(), f.standbySpecs(), f.sharedSpecs())
	for _, spec := range subcommands {
		run := spec.Run
		spec.Group = engine.Cluster
		spec.Run = func(c *engine.Call) error {
			// A node of a cluster may have written the log that a standalone one loads.
			if member == nil && !c.Replaying() {
				return errDisabled
			}
			return run(c)
		}
	}
	return []*engine.Spec{{
		Name: "CLUSTER", Arity: -2, Group: engine.Cluster, Subcommands: subcommands,
		Summary: "Inspects and changes the cluster.",
	}}
}

// worded gives an error of package cluster the code that clients expect.
func worded(err error) error {
	if errors.Is(err, cluster.ErrNoMajority) {
		return engine.Error("CLUSTERDOWN " + err.Error())
	}
	return err
}
