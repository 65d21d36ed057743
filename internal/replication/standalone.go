package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"shoal/internal/config"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

func address(master config.Endpoint) string {
	return net.JoinHostPort(master.Host, strconv.Itoa(master.Port))
}

// ReplicaOf makes a standalone node a replica of master, or a master if that is
// zero. It reports whether that changed anything.
func (repl *Replicator) ReplicaOf(master config.Endpoint) (changed bool) {
	repl.switching.Lock()
	defer repl.switching.Unlock()
	return repl.replicaOf(master)
}

func (repl *Replicator) replicaOf(master config.Endpoint) (changed bool) {
	if master == (config.Endpoint{}) {
		if repl.isLeading() {
			return false
		}
		repl.becomeMaster()
		return true
	}
	if f := repl.following(); f != nil && f.addr == address(master) {
		return false
	}
	repl.becomeReplica(master, nil)
	return true
}

func (repl *Replicator) becomeMaster() {
	if f := repl.following(); f != nil {
		repl.Logger.Info("no longer a replica", "master", f.addr)
	}
	// Another node may hold more of the present history than this one, so it
	// takes a new id, unless that history was never shared.
	id := replog.NewID()
	repl.halt()
	if history := repl.Log.History(); !history.HasBacklog {
		id = history.Current.ID
	}
	repl.lead(id)
	repl.recordMaster(config.Endpoint{})
}

func (repl *Replicator) becomeReplica(master config.Endpoint, takeover chan<- error) {
	repl.recordMaster(master)
	repl.follow(address(master), takeover)
}

func (repl *Replicator) recordMaster(master config.Endpoint) {
	repl.Settings.Record(func(s *config.Settings) { s.ReplicaOf = master })
}

// takeOver answers the PSYNC with which a master ends its FAILOVER.
func (repl *Replicator) takeOver(id string) error {
	repl.switching.Lock()
	defer repl.switching.Unlock()
	switch {
	case repl.shard != nil:
		return resp.ErrorReply("ERR PSYNC FAILOVER is not allowed in cluster mode.")
	case repl.isLeading():
		return resp.ErrorReply("ERR PSYNC FAILOVER can't be sent to a master.")
	case id != repl.Log.History().Current.ID:
		return resp.ErrorReply("ERR PSYNC FAILOVER replid must match my replid.")
	}
	repl.becomeMaster()
	return nil
}

// Failover says how a standalone master should hand over to a replica.
type Failover struct {
	// To is the replica. If it is zero, the first to catch up is taken.
	To config.Endpoint
	// Timeout bounds the wait for it to catch up, unless it is 0.
	Timeout time.Duration
	// Force hands over after the timeout instead of giving up.
	Force bool
}

// handover is a FAILOVER under way.
type handover struct {
	abort context.CancelFunc
	done  chan struct{}
	state string // as INFO shows it; guarded by Replicator.mu
}

// StartFailover pauses writes and hands over in the background.
func (repl *Replicator) StartFailover(plan Failover) error {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	if err := repl.checkFailover(plan); err != nil {
		return err
	}
	ctx, abort := context.WithCancel(repl.ctx)
	h := &handover{abort: abort, done: make(chan struct{}), state: "waiting-for-sync"}
	repl.handover = h
	resume := repl.Admission.PauseWrites()
	repl.workers.Go(func() {
		defer close(h.done)
		defer abort()
		if err := repl.handOver(ctx, h, plan); err != nil {
			repl.Logger.Warn("gave up a FAILOVER", "reason", err)
		}
		repl.mu.Lock()
		repl.handover = nil
		repl.mu.Unlock()
		resume()
	})
	return nil
}

func (repl *Replicator) checkFailover(plan Failover) error {
	var target *replica
	for _, r := range repl.replicas {
		if r.endpoint() == plan.To {
			target = r
		}
	}
	named := plan.To != config.Endpoint{}
	switch {
	case repl.handover != nil:
		return resp.ErrorReply("ERR FAILOVER already in progress.")
	case !repl.leading:
		return resp.ErrorReply("ERR FAILOVER is not valid when server is a replica.")
	case len(repl.replicas) == 0:
		return resp.ErrorReply("ERR FAILOVER requires connected replicas.")
	case plan.Force && (!named || plan.Timeout == 0):
		return resp.ErrorReply("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")
	case named && target == nil:
		return resp.ErrorReply("ERR FAILOVER target HOST and PORT is not a replica.")
	case named && !target.online():
		return resp.ErrorReply("ERR FAILOVER target replica is not online.")
	}
	return nil
}

func (r *replica) endpoint() config.Endpoint { return config.Endpoint{Host: r.IP, Port: r.Port} }

// AbortFailover ends a FAILOVER, and leaves the node a master.
func (repl *Replicator) AbortFailover() error {
	repl.mu.Lock()
	h := repl.handover
	repl.mu.Unlock()
	if h == nil {
		return resp.ErrorReply("ERR No failover in progress.")
	}
	h.abort()
	<-h.done
	return nil
}

// FailingOver reports whether a FAILOVER is under way.
func (repl *Replicator) FailingOver() bool {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	return repl.handover != nil
}

func (repl *Replicator) handOver(ctx context.Context, h *handover, plan Failover) error {
	repl.Data.Barrier()
	target, err := repl.awaitSuccessor(ctx, plan)
	if plan.Force && errors.Is(err, context.DeadlineExceeded) {
		target, err = plan.To, nil
	}
	if err != nil {
		return fmt.Errorf("no replica caught up: %w", err)
	}
	repl.mu.Lock()
	h.state = "failover-in-progress"
	repl.mu.Unlock()
	repl.switching.Lock()
	defer repl.switching.Unlock()
	outcome := make(chan error, 1)
	repl.becomeReplica(target, outcome)
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		repl.becomeMaster()
		return fmt.Errorf("%s did not take over: %w", address(target), err)
	}
	return nil
}

func (repl *Replicator) awaitSuccessor(ctx context.Context, plan Failover) (successor config.Endpoint, err error) {
	if plan.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, plan.Timeout)
		defer cancel()
	}
	end := repl.Log.End()
	repl.requestAcks()
	err = repl.awaitReplicas(ctx, func(replicas []*replica) bool {
		for _, r := range replicas {
			wanted := plan.To == config.Endpoint{} || plan.To == r.endpoint()
			if wanted && r.Port != 0 && r.acked.Load() >= int64(end) {
				successor = r.endpoint()
				return true
			}
		}
		return false
	})
	return successor, err
}
