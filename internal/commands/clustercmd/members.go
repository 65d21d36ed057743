package clustercmd

import (
	"context"
	"math"
	"net/netip"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
)

func memberEdits() []editSpec {
	return []editSpec{
		{engine.Spec{Name: "MEET", Arity: -4, Summary: "Brings this node and another into one cluster."}, meet},
		{engine.Spec{
			Name: "FORGET", Arity: 3, Summary: "Removes a node from the cluster.",
			Difference: "It applies to the whole cluster, and lasts until a MEET.",
		}, forget},
		{engine.Spec{
			Name: "REPLICATE", Arity: 3, Summary: "Makes this node a replica of a master.",
			Difference: "A replica that may hold the last copy of its shard's keys refuses.",
		}, replicate},
		{engine.Spec{Name: "RESET", Arity: -2, Flags: engine.NoScript, Summary: "Makes this node an empty cluster of one."}, reset},
		{engine.Spec{
			Name: "FAILOVER", Arity: -2, Summary: "Makes this replica the master of its shard.",
			Difference: "Adds `IN-SYNC`, which is `FORCE` for a member of the in-sync set only.",
		}, failover},
		{engine.Spec{
			Name: "SET-SENTINEL-NAME", Arity: 3, Summary: "Gives the cluster the master name by which Sentinel clients find it.",
			Difference: "Only Shoal has it: see [Sentinel](sentinel.md).",
		}, func(r request) (step, error) {
			return step{change: topology.NameSentinel{Name: string(r.args[0])}}, nil
		}},
		{engine.Spec{Name: "SAVECONFIG", Arity: 2, Summary: "Writes the cluster file again."}, func(r request) (step, error) {
			return step{act: r.cluster.SaveState}, nil
		}},
	}
}

func meet(r request) (step, error) {
	if len(r.args) > 3 {
		return step{}, engine.Misused("CLUSTER", "meet")
	}
	port, ok := resp.ParseInt(r.args[1])
	if !ok {
		return step{}, engine.Error("ERR Invalid base port specified: " + quoted(r.args[1]))
	}
	if port <= 0 || port > math.MaxUint16 {
		return step{}, engine.Error("ERR Port number is out of range")
	}
	busPort := port + cluster.BusPortOffset
	if len(r.args) == 3 {
		if busPort, ok = resp.ParseInt(r.args[2]); !ok {
			return step{}, engine.Error("ERR Invalid bus port specified: " + quoted(r.args[2]))
		}
	}
	if busPort <= 0 || busPort > math.MaxUint16 {
		return step{}, engine.Error("ERR Cluster bus port number is out of range")
	}
	ip, err := netip.ParseAddr(string(r.args[0]))
	if err != nil {
		return step{}, engine.Error("ERR Invalid node address specified: " + quoted(r.args[0]) + ":" + quoted(r.args[1]))
	}
	return step{act: func(ctx context.Context) error {
		return r.cluster.Meet(ctx, netip.AddrPortFrom(ip.Unmap(), uint16(busPort)))
	}}, nil
}

func forget(r request) (step, error) {
	id := nodeID(r.args[0])
	if id == r.self {
		return step{}, engine.Error("ERR I tried hard but I can't forget myself...")
	}
	if id == r.draft.ShardOf(r.self).Master {
		return step{}, engine.Error("ERR Can't forget my master!")
	}
	return step{change: topology.Forget{Node: id}}, nil
}

func replicate(r request) (step, error) {
	master := nodeID(r.args[0])
	// Checking here answers at once on a node that is still joining.
	if _, err := r.draft.Apply(topology.Replicate{Node: r.self, Master: master}); err != nil {
		return step{}, err
	}
	return step{act: func(ctx context.Context) error { return r.cluster.Replicate(ctx, master) }}, nil
}

func reset(r request) (step, error) {
	if len(r.args) > 1 {
		return step{}, engine.Misused("CLUSTER", "reset")
	}
	hard := len(r.args) == 1 && engine.Is(r.args[0], "HARD")
	if len(r.args) == 1 && !hard && !engine.Is(r.args[0], "SOFT") {
		return step{}, engine.ErrSyntax
	}
	return step{act: func(ctx context.Context) error { return r.cluster.Reset(ctx, hard, r.flush) }}, nil
}

// flush removes a replica's copy as its master would: through the log, so that a
// restart does not bring it back, and whatever pauses or refuses clients' writes.
func (r request) flush() error {
	_, err := r.replay([]byte("*1\r\n$8\r\nFLUSHALL\r\n"))
	return err
}

func failover(r request) (step, error) {
	var mode cluster.FailoverMode
	switch {
	case len(r.args) == 0:
		mode = cluster.FailoverDefault
	case len(r.args) == 1 && engine.Is(r.args[0], "FORCE"):
		mode = cluster.FailoverForce
	case len(r.args) == 1 && engine.Is(r.args[0], "IN-SYNC") && !r.draft.IsMaster(r.self):
		return step{act: r.cluster.FailoverInSync}, nil
	case len(r.args) == 1 && engine.Is(r.args[0], "TAKEOVER"):
		mode = cluster.FailoverTakeover
	default:
		return step{}, engine.ErrSyntax
	}
	if r.draft.IsMaster(r.self) && mode != cluster.FailoverTakeover {
		return step{}, engine.Error("ERR You should send CLUSTER FAILOVER to a replica")
	}
	return step{act: func(ctx context.Context) error { return r.cluster.Failover(ctx, mode) }}, nil
}
