package clustercmd

import (
	"context"

	"shoal/internal/engine"
)

const forRemoval = "Only Shoal has it. It is a step of [`shoal cluster remove-node`](operations.md#commands-that-overlap)."

func removalEdits() []editSpec {
	return []editSpec{
		{engine.Spec{
			Name: "REMOVE-NODE", Arity: -3, Flags: engine.NoScript, Difference: forRemoval,
			Summary: "Forgets a node, if its shard can do without it when that commits.",
		}, removeNode},
		{engine.Spec{
			Name: "DECLARE-EMPTY", Arity: 2, Flags: engine.NoScript, Difference: forRemoval,
			Summary: "Records that this master has no keys, until any could reach it.",
		}, func(r request) (step, error) { return step{act: r.cluster.DeclareEmpty}, nil }},
		{engine.Spec{
			Name: "DROP-COPY", Arity: 2, Flags: engine.NoScript, Difference: forRemoval,
			Summary: "Deletes the keys of a forgotten replica, unless the node has found a new use.",
		}, func(r request) (step, error) {
			return step{act: func(ctx context.Context) error { return r.cluster.DropCopy(ctx, r.flush) }}, nil
		}},
		{engine.Spec{
			Name: "TAKE-SLOTS", Arity: 3, Flags: engine.NoScript, Difference: forRemoval,
			Summary: "Gives this master, empty, the slots of a dead one that no replica can succeed.",
		}, func(r request) (step, error) {
			from := nodeID(r.args[0])
			return step{act: func(ctx context.Context) error { return r.cluster.TakeSlots(ctx, from) }}, nil
		}},
	}
}

func removeNode(r request) (step, error) {
	force := len(r.args) == 2 && engine.Is(r.args[1], "FORCE")
	if len(r.args) > 1 && !force {
		return step{}, engine.ErrSyntax
	}
	if _, err := forget(r); err != nil {
		return step{}, err
	}
	id := nodeID(r.args[0])
	return step{act: func(ctx context.Context) error { return r.cluster.RemoveNode(ctx, id, force) }}, nil
}
