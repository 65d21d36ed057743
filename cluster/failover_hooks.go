package cluster

import (
	"context"
	"fmt"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/base/pulse"
	"shoal/internal/replication"
	"shoal/internal/topology"
)

// pollInterval is how often a goroutine that waits for the machine asks it again.
const pollInterval = 5 * time.Millisecond

// shardHooks is the failover as replication sees it.
type shardHooks struct{ *failover }

func (h shardHooks) Token() string { return h.status.Load().Token.String() }
func (h shardHooks) InSync() bool  { return h.status.Load().InSync }

// Discarding waits until the node is out of the in-sync set, and is on disk as a
// new incarnation. Its master drops it, because it acknowledges nothing meanwhile.
func (h shardHooks) Discarding(ctx context.Context) error {
	for {
		if err := h.saveLostWrites(ctx); err != nil {
			return err
		}
		refusal, err := consult(ctx, h.failover, func() error {
			if h.whySetAside() != "" { // the topology has changed meanwhile
				return shard.ErrStillMember
			}
			return h.machine.Discard()
		})
		if err != nil {
			return err
		}
		if refusal == nil {
			break
		}
		if err := pulse.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	for !h.status.Load().Stored {
		if err := pulse.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// whySetAside says why the node's data may hold acknowledged writes that exist nowhere
// else. It is empty if it cannot, or has been set aside.
func (f *failover) whySetAside() string {
	history, whole := f.Replication.History()
	if saved := f.setAside.Load(); !whole || saved != nil && *saved == history.Current {
		return ""
	}
	if loss := shard.LossOf(f.c.Topology(), history.Current, f.c.keys.Counts().Keys > 0); loss != nil {
		return fmt.Sprintf("this node has more of the log than node %s had when it was promoted in epoch %d", loss.Node, loss.Epoch)
	}
	if f.status.Load().Forked {
		return "this node was started from an older copy of its directory, and ran on its own"
	}
	return ""
}

func (f *failover) saveLostWrites(ctx context.Context) error {
	reason := f.whySetAside()
	if reason == "" {
		return nil
	}
	history, _ := f.Replication.History()
	if _, err := f.c.setAside.Save(ctx, reason, topology.AllSlots()); err != nil {
		return fmt.Errorf("this node keeps its data, which may hold writes that its master lacks, until it can set them aside: %w", err)
	}
	f.setAside.Store(&history.Current)
	return nil
}

func (h shardHooks) Admit(text string) (_ replication.Link, err error) {
	var token shard.Token
	if text != "" {
		if token, err = shard.ParseToken(text); err != nil {
			return nil, err
		}
	}
	link, err := h.acks.Admit(token)
	if err != nil {
		return nil, err
	}
	return link, nil
}
