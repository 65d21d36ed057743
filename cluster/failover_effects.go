package cluster

import (
	"context"
	"encoding/json"
	"time"

	"shoal/cluster/internal/shard"
)

var serviceStates = [...]serviceState{shard.Normal: serving, shard.Holding: holding, shard.Down: down}

// perform carries out an effect, or what of a task takes no time. It never waits.
func (f *failover) perform(ctx context.Context, effect shard.Effect) {
	c := f.c
	switch e := effect.(type) {
	case shard.Send:
		payload, _ := json.Marshal(e.Message) // Its fields cannot fail.
		f.channel.Send(string(e.To), payload)
	case shard.Propose:
		f.propose(e)
	case shard.Halt:
		f.following = shard.Follow{}
	case shard.Hurry:
		f.Replication.Hurry()
	case shard.Await:
		f.acks.Await(e.Replica)
	case shard.Release:
		f.acks.Release(e.Replica)
	case shard.SetLease:
		f.setLease(e.Until)
	case shard.Abandon:
		f.Gate.Abandon()
	case shard.PauseWrites:
		f.pauseWrites(e.Paused)
	case shard.RefuseWrites:
		c.control.SetTooFewReplicas(e.Refused)
	case shard.SetService:
		state := serviceStates[e.State]
		if state == down && f.status.Load().Leads == 0 {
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
}

func (f *failover) propose(p shard.Propose) {
	changes := p.Changes(time.Now().UnixMilli())
	if !p.Takeover {
		f.c.submit(changes...)
	} else if f.takingOver.CompareAndSwap(false, true) {
		f.c.spawn(func(ctx context.Context) {
			defer f.takingOver.Store(false)
			if err := f.c.takeOver(ctx, changes...); err != nil {
				f.c.log.Warn("The takeover failed", "error", err)
			}
		})
	}
}

func (f *failover) setLease(until shard.Time) {
	if until == shard.Forever {
		f.c.control.WaiveLease()
	} else {
		f.c.control.SetLease(f.started.Add(until))
	}
}

func (f *failover) pauseWrites(paused bool) {
	if paused {
		f.resumeWrites = f.c.control.PauseWrites()
	} else {
		f.resumeWrites()
		f.resumeWrites = nil
	}
}
