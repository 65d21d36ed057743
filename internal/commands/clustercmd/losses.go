package clustercmd

import (
	"context"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
)

const forLosses = "Only Shoal has it. It is a step of [`shoal cluster clear-losses`](operations.md#after-a-possible-loss)."

func lossEdits() []editSpec {
	return []editSpec{
		{engine.Spec{
			Name: "CLEAR-LOSSES", Arity: 3, Flags: engine.NoScript, Difference: forLosses,
			Summary: "Ends the report that the promotion of an epoch may have lost writes.",
		}, clearLosses},
		{engine.Spec{
			Name: "CLEAR-SET-ASIDE", Arity: -3, Flags: engine.NoScript, Difference: forLosses,
			Summary: "Ends the report of a file of set-aside keys and, with `DELETE`, deletes the file.",
		}, clearSetAside},
	}
}

func clearLosses(r request) (step, error) {
	epoch, ok := resp.ParseInt(r.args[0])
	if !ok || epoch < 0 {
		return step{}, engine.ErrNotInteger
	}
	return step{change: topology.ClearLosses{Epoch: uint64(epoch)}}, nil
}

func clearSetAside(r request) (step, error) {
	store, name := r.cluster.SetAside(), string(r.args[0])
	switch {
	case len(r.args) == 1:
		return step{act: func(context.Context) error { return store.Clear(name) }}, nil
	case len(r.args) == 2 && engine.Is(r.args[1], "DELETE"):
		return step{act: func(context.Context) error { return store.Delete(name) }}, nil
	}
	return step{}, engine.ErrSyntax
}

// LossInfo returns the lines of INFO on writes that may have been lost.
func LossInfo(member *cluster.Cluster) engine.InfoSection {
	return engine.InfoSection{Name: "Cluster", Write: func(info *engine.Info) {
		info.Int("shoal_unreviewed_losses", int64(len(member.Topology().UnclearedLosses())))
		info.Int("shoal_set_aside_files", int64(len(member.SetAside().Uncleared())))
	}}
}
