package cluster

import (
	"context"
	"encoding/json"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/admission"
	"shoal/internal/pulse"
	"shoal/internal/replog"
	"shoal/internal/topology"
)

var serviceStates = [...]serviceState{shard.Normal: serving, shard.Holding: holding, shard.Down: down}

// perform carries out one effect. It fails only when the node is stopping.
func (f *failover) perform(ctx context.Context, effect shard.Effect) error {
	c := f.c
	switch e := effect.(type) {
	case shard.Store:
		return f.store(ctx, e.Stored)
	case shard.Send:
		payload, _ := json.Marshal(e.Message) // Its fields cannot fail.
		f.channel.Send(string(e.To), payload)
	case shard.Propose:
		f.propose(e)
	case shard.Halt:
		f.leads = 0
		f.allowMoves(0)
		// A replica needs no lease, so its routes must no longer be a master's.
		c.publishRoutes()
		f.master = ""
		f.acks.Close()
		f.Replication.Halt()
	case shard.Follow:
		f.follow(e.Master)
	case shard.Lead:
		f.Replication.Lead(e.Term.ReplicationID(replog.NewID()))
		f.acks.Open(e.Term)
		f.leads = e.Term.Epoch
	case shard.Await:
		f.acks.Await(e.Replica)
	case shard.Release:
		f.acks.Release(e.Replica)
	case shard.SetLease:
		f.setLease(e.Until)
	case shard.Abandon:
		c.quiesce(0)
		f.Gate.Abandon()
	case shard.PauseWrites:
		f.pauseWrites(e.Paused)
	case shard.RefuseWrites:
		f.refuseWrites(e.Refused)
	case shard.SetService:
		state := serviceStates[e.State]
		if state == down && c.control.State().Replica {
			state = absent
		}
		c.setService(service{e.Epoch, state})
	case shard.Answer:
		operator := f.operators[0]
		f.operators = f.operators[1:]
		f.afterStep = append(f.afterStep, func() { operator <- e.Err })
	case shard.Log:
		c.log.Log(ctx, e.Level, e.Event, e.Attrs...)
	}
	return nil
}

// store tries until it succeeds. Meanwhile the node answers no ping or heartbeat,
// so the others carry on without it.
func (f *failover) store(ctx context.Context, stored shard.Stored) error {
	for {
		err := f.c.file.SaveShardState(stored)
		if err == nil {
			return nil
		}
		f.c.log.Error("Cannot write the cluster-config-file; this node sits out of its shard until it can", "error", err)
		if err := pulse.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func (f *failover) propose(p shard.Propose) {
	if !p.Takeover {
		f.c.submit(p.Change)
	} else if f.takingOver.CompareAndSwap(false, true) {
		f.c.spawn(func(ctx context.Context) {
			defer f.takingOver.Store(false)
			if err := f.c.takeOver(ctx, p.Change); err != nil {
				f.c.log.Warn("The takeover failed", "error", err)
			}
		})
	}
}

func (f *failover) follow(master topology.NodeID) {
	f.master = master
	f.Replication.Follow(f.view.Topology.Node(master).Address())
}

func (f *failover) setLease(until shard.Time) {
	if until == shard.Forever {
		f.c.control.WaiveLease()
	} else {
		f.c.control.SetLease(f.started.Add(until))
	}
}

func (f *failover) pauseWrites(paused bool) {
	if !paused {
		f.resumeWrites()
		f.resumeWrites = nil
		return
	}
	f.allowMoves(0)
	f.resumeWrites = f.c.control.PauseWrites()
	f.c.quiesce(f.c.settings.Current().ClusterNodeTimeout / 4)
	f.Log.Flush()
}

// allowMoves says in which epoch migrations may write to the log, or 0 for none.
func (f *failover) allowMoves(epoch uint64) {
	if epoch != f.movesIn {
		f.movesIn = epoch
		f.c.mover.lead(epoch)
	}
}

func (f *failover) refuseWrites(refused bool) {
	text := ""
	if refused {
		text = "NOREPLICAS Not enough good replicas to write."
	}
	f.c.control.RefuseWrites(admission.TooFewReplicas, text)
}
