package clustercmd

import (
	"context"
	"fmt"
	"time"

	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

func slotEdits() []editSpec {
	const (
		adding   = "Gives slots that have no owner to this master."
		deleting = "Leaves slots without an owner, and keeps their keys."
		anywhere = "It applies to the whole cluster, whichever node owns the slots."
		cosmetic = "The epoch is only shown. It decides nothing."
	)
	add := func(r request, set topology.SlotSet) topology.Change {
		return topology.AddSlots{Node: r.self, Slots: set}
	}
	remove := func(_ request, set topology.SlotSet) topology.Change { return topology.DeleteSlots{Slots: set} }
	return []editSpec{
		{engine.Spec{Name: "ADDSLOTS", Arity: -3, Summary: adding}, onSlots("addslots", 1, add)},
		{engine.Spec{Name: "ADDSLOTSRANGE", Arity: -4, Summary: adding}, onSlots("addslotsrange", 2, add)},
		{engine.Spec{Name: "DELSLOTS", Arity: -3, Summary: deleting, Difference: anywhere}, onSlots("delslots", 1, remove)},
		{engine.Spec{Name: "DELSLOTSRANGE", Arity: -4, Summary: deleting, Difference: anywhere}, onSlots("delslotsrange", 2, remove)},
		{engine.Spec{Name: "FLUSHSLOTS", Arity: 2, Summary: "Gives up all the slots of this empty master."}, flushSlots},
		{engine.Spec{
			Name: "SETSLOT", Arity: -4, Summary: "Starts, ends or abandons the move of a slot, key by key.",
			Difference: "NODE needs the consent of the slot's owner, wherever it is sent.",
		}, setSlot},
		{engine.Spec{Name: "BUMPEPOCH", Arity: 2, Tips: varying, Summary: "Gives this shard the highest configuration epoch.", Difference: cosmetic}, bumpEpoch},
		{engine.Spec{Name: "SET-CONFIG-EPOCH", Arity: 3, Summary: "Sets the configuration epoch of a new node.", Difference: cosmetic}, setConfigEpoch},
	}
}

func onSlots(name string, width int, change func(request, topology.SlotSet) topology.Change) edit {
	return func(r request) (step, error) {
		if len(r.args)%width != 0 {
			return step{}, fmt.Errorf("wrong number of arguments for 'cluster|%s' command", name)
		}
		set, err := parseSlots(r.args, width)
		return step{change: change(r, set)}, err
	}
}

func flushSlots(r request) (step, error) { return step{act: r.cluster.FlushSlots}, nil }

func setSlot(r request) (step, error) {
	if !r.draft.IsMaster(r.self) {
		return step{}, topology.ErrSetSlotOnReplica
	}
	args, timeout, err := cutTimeout(r.args)
	if err != nil {
		return step{}, err
	}
	slot, err := parseSlot(args[0])
	if err != nil {
		return step{}, err
	}
	switch action := args[1]; {
	case len(args) == 2 && engine.Is(action, "STABLE"):
		return step{change: topology.ClearMark{Node: r.self, Slot: slot}}, nil
	case len(args) != 3:
	case engine.Is(action, "MIGRATING"), engine.Is(action, "IMPORTING"):
		return step{change: topology.MarkSlot{Node: r.self, Slot: slot, Importing: engine.Is(action, "IMPORTING"), Peer: nodeID(args[2])}}, nil
	case engine.Is(action, "NODE"):
		return assignSlot(r, slot, nodeID(args[2]), timeout)
	}
	return step{}, engine.Error("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
}

// cutTimeout takes Valkey's "TIMEOUT milliseconds" off the end. It bounds the
// wait for the owner's consent.
func cutTimeout(args [][]byte) ([][]byte, time.Duration, error) {
	n := len(args)
	if n < 4 || !engine.Is(args[n-2], "TIMEOUT") {
		return args, 0, nil
	}
	ms, ok := resp.ParseInt(args[n-1])
	if !ok {
		return nil, 0, engine.Error("ERR timeout is not an integer or out of range")
	}
	if ms < 0 {
		return nil, 0, engine.Error("ERR timeout is negative")
	}
	return args[:n-2], time.Duration(min(ms, time.Hour.Milliseconds())) * time.Millisecond, nil
}

func assignSlot(r request, slot slots.Slot, to topology.NodeID, timeout time.Duration) (step, error) {
	target, err := r.draft.SlotTarget(r.self, to)
	if err != nil {
		return step{}, err
	}
	// Another node takes a slot itself, so that it serves it by the time of the reply.
	if owner := r.draft.Owner(slot); owner == target || owner == nil && target.Master == r.self {
		return step{change: topology.AssignSlot{Slot: slot, To: target.ID}}, nil
	}
	return step{act: func(ctx context.Context) error {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		return r.cluster.AssignSlot(ctx, slot, target.ID)
	}}, nil
}

func bumpEpoch(r request) (step, error) {
	before := r.draft.ShardOf(r.self).ConfigEpoch
	return step{change: topology.BumpEpoch{Node: r.self}, reply: func(w *resp.Writer, after *topology.Topology) {
		if shard := after.ShardOf(r.self); shard != nil && shard.ConfigEpoch != before {
			w.Status(fmt.Sprint("BUMPED ", shard.ConfigEpoch))
		} else {
			w.Status(fmt.Sprint("STILL ", before))
		}
	}}, nil
}

func setConfigEpoch(r request) (step, error) {
	epoch, ok := resp.ParseInt(r.args[0])
	if !ok {
		return step{}, engine.ErrNotInteger
	}
	if epoch < 0 {
		return step{}, engine.Error(fmt.Sprint("ERR Invalid config epoch specified: ", epoch))
	}
	return step{change: topology.SetConfigEpoch{Epoch: uint64(epoch)}}, nil
}
