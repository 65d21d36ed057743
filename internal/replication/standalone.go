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
func (e *Replicator) ReplicaOf(master config.Endpoint) (changed bool) {
	e.switching.Lock()
	defer e.switching.Unlock()
	return e.replicaOf(master)
}

func (e *Replicator) replicaOf(master config.Endpoint) (changed bool) {
	if master == (config.Endpoint{}) {
		if e.isLeading() {
			return false
		}
		e.becomeMaster()
		return true
	}
	if f := e.following(); f != nil && f.addr == address(master) {
		return false
	}
	e.becomeReplica(master, nil)
	return true
}

func (e *Replicator) becomeMaster() {
	if f := e.following(); f != nil {
		e.Logger.Info("no longer a replica", "master", f.addr)
	}
	// Another node may hold more of the present history than this one, so it
	// takes a new id, unless that history was never shared.
	id := replog.NewID()
	e.halt()
	if history := e.Log.History(); !history.HasBacklog {
		id = history.Current.ID
	}
	e.lead(id)
	e.recordMaster(config.Endpoint{})
}

func (e *Replicator) becomeReplica(master config.Endpoint, takeover chan<- error) {
	e.recordMaster(master)
	e.follow(address(master), takeover)
}

func (e *Replicator) recordMaster(master config.Endpoint) {
	e.Settings.Record(func(s *config.Settings) { s.ReplicaOf = master })
}

// takeOver answers the PSYNC with which a master ends its FAILOVER.
func (e *Replicator) takeOver(id string) error {
	e.switching.Lock()
	defer e.switching.Unlock()
	switch {
	case e.shard != nil:
		return resp.ErrorReply("ERR PSYNC FAILOVER is not allowed in cluster mode.")
	case e.isLeading():
		return resp.ErrorReply("ERR PSYNC FAILOVER can't be sent to a master.")
	case id != e.Log.History().Current.ID:
		return resp.ErrorReply("ERR PSYNC FAILOVER replid must match my replid.")
	}
	e.becomeMaster()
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
func (e *Replicator) StartFailover(plan Failover) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.checkFailover(plan); err != nil {
		return err
	}
	ctx, abort := context.WithCancel(e.ctx)
	h := &handover{abort: abort, done: make(chan struct{}), state: "waiting-for-sync"}
	e.handover = h
	resume := e.Admission.PauseWrites()
	e.workers.Go(func() {
		defer close(h.done)
		defer abort()
		if err := e.handOver(ctx, h, plan); err != nil {
			e.Logger.Warn("gave up a FAILOVER", "reason", err)
		}
		e.mu.Lock()
		e.handover = nil
		e.mu.Unlock()
		resume()
	})
	return nil
}

func (e *Replicator) checkFailover(plan Failover) error {
	var target *replica
	for _, r := range e.replicas {
		if r.endpoint() == plan.To {
			target = r
		}
	}
	named := plan.To != config.Endpoint{}
	switch {
	case e.handover != nil:
		return resp.ErrorReply("ERR FAILOVER already in progress.")
	case !e.leading:
		return resp.ErrorReply("ERR FAILOVER is not valid when server is a replica.")
	case len(e.replicas) == 0:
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
func (e *Replicator) AbortFailover() error {
	e.mu.Lock()
	h := e.handover
	e.mu.Unlock()
	if h == nil {
		return resp.ErrorReply("ERR No failover in progress.")
	}
	h.abort()
	<-h.done
	return nil
}

// FailingOver reports whether a FAILOVER is under way.
func (e *Replicator) FailingOver() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.handover != nil
}

func (e *Replicator) handOver(ctx context.Context, h *handover, plan Failover) error {
	e.Data.Barrier()
	target, err := e.awaitSuccessor(ctx, plan)
	if plan.Force && errors.Is(err, context.DeadlineExceeded) {
		target, err = plan.To, nil
	}
	if err != nil {
		return fmt.Errorf("no replica caught up: %w", err)
	}
	e.mu.Lock()
	h.state = "failover-in-progress"
	e.mu.Unlock()
	e.switching.Lock()
	defer e.switching.Unlock()
	outcome := make(chan error, 1)
	e.becomeReplica(target, outcome)
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		e.becomeMaster()
		return fmt.Errorf("%s did not take over: %w", address(target), err)
	}
	return nil
}

func (e *Replicator) awaitSuccessor(ctx context.Context, plan Failover) (successor config.Endpoint, err error) {
	if plan.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, plan.Timeout)
		defer cancel()
	}
	end := e.Log.End()
	e.requestAcks()
	err = e.awaitReplicas(ctx, func(replicas []*replica) bool {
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
