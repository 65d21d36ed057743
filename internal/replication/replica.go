package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/resp"
)

// maxReplicas bounds the links of one node, each of which costs a write a round.
const maxReplicas = 256

var (
	errRoleChanged    = errors.New("this node's role changed")
	errHistoryChanged = errors.New("this node's own master changed its history")
	errNoMasterLink   = resp.ErrorReply("NOMASTERLINK Can't SYNC while not connected with my master")
)

type phase int32

const (
	awaitingSnapshot phase = iota
	sendingSnapshot
	online
)

func (p phase) String() string { return [...]string{"wait_bgsave", "send_bulk", "online"}[p] }

// replica is the master's end of one link.
type replica struct {
	Request
	replicator *Replicator
	conn       net.Conn
	ctx        context.Context
	drop       context.CancelCauseFunc
	sender     *sender
	pacer      *pacer
	// resumed says that it needs no snapshot, and cut that its snapshot has been cut.
	resumed bool
	cut     atomic.Bool
	// reads is set on a link of the change feed. copiedAt is when that reader last took
	// bytes of a copy, on the clock of uptime.
	reads    feedwire.Reader
	copiedAt atomic.Int64

	// memberMu orders the calls of member, which is nil on a standalone node, and
	// guards logged, the position that it was last told.
	memberMu sync.Mutex
	member   Link
	logged   replog.Position

	phase atomic.Int32
	// origin is the position at which the replication offset would be 0.
	origin atomic.Int64
	// acked is the position that it has applied, and synced the one that its file
	// has synced. They are -1 before the first acknowledgement.
	acked, synced atomic.Int64
	// heard is when the replica last sent anything, on the clock of uptime.
	heard     atomic.Int64
	firstAck  chan struct{}
	noteFirst func()

	overSoftLimit time.Time // since when; guarded by replicator.mu
}

var processStart = time.Now()

// uptime is a monotonic clock that fits an atomic integer.
func uptime() int64 { return int64(time.Since(processStart)) }

func since(then *atomic.Int64) time.Duration { return time.Duration(uptime() - then.Load()) }

func (r *replica) online() bool { return phase(r.phase.Load()) == online }

func (r *replica) name() string { return net.JoinHostPort(r.IP, strconv.Itoa(r.Port)) }

// Serve answers a request to sync, and feeds the replica until either side ends
// the link. It closes conn, unless it returns an error: then it has refused the
// request and written nothing, and the error is the reply.
func (repl *Replicator) Serve(conn net.Conn, request Request) error {
	if request.RecentOnly {
		return repl.serveRecent(conn)
	}
	if request.Takeover {
		if err := repl.takeOver(request.From.ID); err != nil {
			return err
		}
	}
	// A socket that its peer has reset may have no address any more.
	remote := conn.RemoteAddr()
	if remote == nil {
		return resp.ErrorReply("ERR the connection has been reset")
	}
	host, _, _ := net.SplitHostPort(remote.String())
	request.IP = cmp.Or(request.IP, host)
	r := &replica{Request: request, replicator: repl, conn: conn, firstAck: make(chan struct{})}
	r.noteFirst = sync.OnceFunc(func() { close(r.firstAck) })
	r.acked.Store(-1)
	r.synced.Store(-1)
	r.heard.Store(uptime())
	r.ctx, r.drop = context.WithCancelCause(repl.ctx)
	defer r.drop(nil)
	defer r.leave()
	if err := r.join(r.Token); err != nil {
		return resp.ErrorReply("NOMASTERLINK " + err.Error())
	}
	if err := repl.attach(r); err != nil {
		return err
	}
	defer repl.detach(r)
	r.run()
	return nil
}

func (r *replica) join(token string) error {
	if shard := r.replicator.shard; shard != nil {
		member, err := shard.Admit(token)
		if err != nil {
			return err
		}
		r.memberMu.Lock()
		defer r.memberMu.Unlock()
		r.member = member
	}
	return nil
}

// tell calls do, unless the replica has no place in a shard.
func (r *replica) tell(do func(member Link)) {
	r.memberMu.Lock()
	defer r.memberMu.Unlock()
	if r.member != nil {
		do(r.member)
	}
}

func (r *replica) leave() {
	r.tell(func(member Link) {
		member.Close()
		r.member = nil
	})
}

// excuseIfUnsent keeps a replica from counting as stalled while it has all that it
// was sent. The rest waits for this node's own file, as a large record does.
func (r *replica) excuseIfUnsent() {
	r.tell(func(member Link) {
		if reader := r.sender.reader; r.online() && reader.Lag() > 0 && r.logged == reader.Position() {
			member.Arriving()
		}
	})
}

// attach lists the replica and opens its reader. The history cannot change
// without dropping it from here on.
func (repl *Replicator) attach(r *replica) error {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	switch {
	case repl.handover != nil:
		return resp.ErrorReply("NOMASTERLINK Can't SYNC while failing over")
	case repl.ctx.Err() != nil, !repl.leading && (repl.follower == nil || !repl.follower.connected()):
		return errNoMasterLink
	case len(repl.replicas) >= maxReplicas:
		return resp.ErrorReply(fmt.Sprintf("ERR this node already has %d replicas", maxReplicas))
	}
	reader, resumed := repl.Log.Resume(r.From.ID, r.From.Offset)
	if resumed {
		repl.counts.resumed.Add(1)
	} else {
		reader = repl.Log.NewReader()
		repl.counts.full.Add(1)
		if r.From.ID != "" {
			repl.counts.notResumed.Add(1)
		}
	}
	if !r.SnapshotOnly {
		repl.Log.KeepBacklog(true)
	}
	r.origin.Store(int64(reader.Position()) - reader.Mark().Offset)
	r.sender, r.pacer, r.resumed = newSender(r, reader), newPacer(r, reader.Position()), resumed
	repl.replicas = append(repl.replicas, r)
	repl.hasReplicas.Store(true)
	repl.workers.Add(1)
	return nil
}

func (repl *Replicator) detach(r *replica) {
	defer repl.workers.Done()
	r.sender.reader.Close()
	repl.mu.Lock()
	repl.replicas = slices.DeleteFunc(repl.replicas, func(other *replica) bool { return other == r })
	repl.hasReplicas.Store(len(repl.replicas) > 0)
	repl.aloneSince = time.Now()
	repl.mu.Unlock()
	repl.acks.Fire()
	repl.checkGoodReplicas()
}

// dropReplicas needs repl.mu.
func (repl *Replicator) dropReplicas(cause error) {
	for _, r := range slices.Concat(repl.replicas, repl.readers) {
		r.drop(cause)
		_ = r.conn.Close() // so that it gets no byte of another history
	}
	repl.replicas = nil
	repl.hasReplicas.Store(false)
	repl.acks.Fire()
}

func (r *replica) run() {
	repl := r.replicator
	context.AfterFunc(r.ctx, func() { _ = r.conn.Close() })
	removeSink := repl.Log.AddSink(r.sender.sink)
	var helpers sync.WaitGroup
	helpers.Go(func() { r.drop(r.listen()) })
	helpers.Go(r.pacer.run)
	var err error
	if r.resumed {
		err = r.resume()
	} else {
		err = r.fullSync()
	}
	if err == nil && !r.SnapshotOnly {
		repl.checkGoodReplicas()
		err = r.sender.run()
	}
	r.drop(err)
	_ = r.conn.Close()
	removeSink()
	helpers.Wait()
	if err != nil {
		repl.Logger.Info("lost a replica", "replica", r.name(), "reason", context.Cause(r.ctx))
	}
}

func (r *replica) resume() error {
	history := r.replicator.Log.History()
	line := "+CONTINUE"
	if r.PSYNC2 {
		line += " " + history.Current.ID
	}
	// A node of the cluster is told where the id began, since an id tells the
	// epoch and the node must not claim an epoch that it has not reached.
	if r.Token != "" && r.From.ID != history.Current.ID {
		line += " " + strconv.FormatInt(history.Previous.Offset, 10)
	}
	r.replicator.Logger.Info("a replica resumes", "replica", r.name(), "behind_bytes", r.sender.reader.Lag())
	r.phase.Store(int32(online))
	_, err := r.sender.Write([]byte(line + "\r\n"))
	return err
}

// HasReplicas reports whether any replica is connected. It takes no lock.
func (repl *Replicator) HasReplicas() bool { return repl.hasReplicas.Load() }
