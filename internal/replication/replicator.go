// Package replication copies a master's data to its replicas with Redis's
// protocol: a snapshot, then the log. It owns both ends of those links, the node's
// replication id and its role (role.go). In a cluster it only obeys and reports: who
// leads, and who is waited for, is decided by a Shard. It may import rdb, storage and
// the packages below them.
package replication

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/storage"
)

// Data is the keyspace as replication sees it.
type Data interface {
	// Dump writes a snapshot to w as RDB. Before the first byte it calls cut with
	// the log position that the snapshot stands for. The greeting may choose its format and contents.
	Dump(ctx context.Context, w io.Writer, to Greeting, cut func(replog.Position) error) error
	// CheckHeader returns an error if Load would refuse any stream that starts so.
	CheckHeader(r *bufio.Reader) error
	// Check reads an RDB stream, and returns an error if Load would.
	Check(ctx context.Context, r io.Reader) error
	// Load adds the keys of an RDB stream, and tells the log which database follows it.
	Load(ctx context.Context, r io.Reader) error
	// HasRoom reports whether the memory limit lets the data grow by that many bytes.
	HasRoom(more int64) bool
	// AbandonSnapshots fails the running snapshots, so that no write waits for them.
	AbandonSnapshots()
	// Clear deletes everything, without logging it.
	Clear()
	Empty() bool
	// Barrier returns once every command that had begun has ended.
	Barrier()
}

// Replayer applies a master's stream of records: commands, and whole transactions.
type Replayer interface {
	// Apply runs the whole records at the start of p, gives each to Log.Relay, and
	// returns their length. The next call gets the rest again, with more after it.
	Apply(p []byte) (int, error)
	// Reset makes it forget that rest.
	Reset()
}

// Scanner finds the records of a master's stream without applying them.
type Scanner interface {
	// Next returns the length of the record at the start of p, or 0 if that is not
	// whole: then the next call gets it again, with more after it. It refuses every
	// record that a Replayer would refuse without trying it.
	Next(p []byte) (int, error)
}

// ErrDiverged is what a Replayer's error wraps if a command failed that had
// worked on the master. The data then differs, and only a full sync mends that.
var ErrDiverged = errors.New("this node's data differs from its master's")

// Files is the append-only file as replication sees it.
type Files interface {
	// Discard says that the data is about to be replaced. The files take no more
	// of the log until Rebase.
	Discard() error
	// Rebase returns once the files hold the present data and follow the log.
	Rebase(ctx context.Context) error
	// Progress returns how much of the log is in the file, and how much of that
	// is synced. on is false if there is no append-only file.
	Progress() (written, synced replog.Position, on bool)
	// Changed returns a channel that is closed when Progress may next differ.
	Changed() <-chan struct{}
}

// Shard is the cluster's part in replication. Its methods must not wait for a
// goroutine that is calling Follow, Lead or Halt.
type Shard interface {
	// Token names this node and its incarnation to its master, without spaces.
	Token() string
	// Discarding is the last call before a full sync touches the data or the
	// files. The keyspace is whole, and has all that is logged.
	Discarding(ctx context.Context) error
	// InSync reports whether this replica is in its shard's in-sync set.
	InSync() bool
	// Admit accepts or refuses a replica. token is empty for a client that is
	// not a node of the cluster.
	Admit(token string) (Link, error)
}

// Link hears of one admitted replica. Its methods are called one at a time.
type Link interface {
	// Acked says that the replica has logged, if not applied, up to a position.
	Acked(replog.Position)
	// Arriving says that a record is on its way to it, which it cannot acknowledge yet.
	Arriving()
	// Close says that the connection has ended.
	Close()
}

// Options are the parts that a Replicator works with.
type Options struct {
	Log       *replog.Log
	Clock     *logmark.Clock
	Admission *admission.Control
	Settings  *config.Store
	Data      Data
	Files     Files
	// Keys is Data's keyspace, whose use a replica with values on disk follows.
	Keys *storage.Keyspace
	// NewReplayer is called once. The Replayer calls held before it waits for a
	// slot or a snapshot.
	NewReplayer func(held func()) Replayer
	NewScanner  func() Scanner
	// Dial connects to a master.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// Port returns the port on which this node takes clients.
	Port func() int
	// LogBudget, if set, returns how much of the log the memory limit has room for.
	LogBudget func() int64
	Logger    *slog.Logger
}

// Replicator runs a node's side of replication. It starts halted.
type Replicator struct {
	Options
	shard Shard // nil on a standalone node

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	acks    broadcast.Signal // some replica acknowledged, came or went
	base    base
	queue   queue

	hasReplicas atomic.Bool
	counts      counters

	// switching orders changes of role, and is held while the old role winds down.
	switching sync.Mutex

	// mu is never held while a slot, a file or a socket is awaited.
	mu       sync.Mutex
	leading  bool
	follower *follower // nil unless following
	// master is the address that a replica reports while it has no follower.
	master string
	// writersGone is closed once no command from the node's last term as master runs.
	writersGone chan struct{}
	replicas    []*replica
	// readers are the links of the change feed, which nothing counts or waits for.
	readers []*replica
	// recentLinks counts the links of recentOption.
	recentLinks int
	incomplete  bool // a full sync has discarded the data and not replaced it
	refusing    bool // writes get NOREPLICAS
	handover    *handover
	lastPing    time.Time
	// acksRequested is the position after the last GETACK.
	acksRequested replog.Position
	aloneSince    time.Time
}

// New returns a halted Replicator. With replicaof set, the node is a replica from here on.
func New(options Options) *Replicator {
	repl := &Replicator{Options: options, writersGone: make(chan struct{})}
	close(repl.writersGone)
	repl.queue.replayer = repl.NewReplayer(repl.queue.held)
	repl.ctx, repl.stop = context.WithCancel(context.Background())
	repl.Log.SetBacklogSize(repl.settings().ReplBacklogSize)
	if repl.settings().ReplicaOf != (config.Endpoint{}) {
		repl.publishRole(asStaleReplica)
	}
	repl.Settings.Watch(func(_, next *config.Settings) {
		repl.Log.SetBacklogSize(next.ReplBacklogSize)
		repl.checkGoodReplicas()
	})
	return repl
}

// SetShard puts the Replicator under a cluster's control, which makes the node a
// replica until Lead. It must precede Start.
func (repl *Replicator) SetShard(shard Shard) {
	repl.publishRole(asStaleReplica)
	repl.shard = shard
}

// Start begins work, once the node's own files are loaded. A standalone node
// takes the role that its settings give.
func (repl *Replicator) Start() {
	repl.workers.Go(repl.tick)
	if repl.shard == nil {
		repl.switching.Lock() // before the setting is read, since a client's REPLICAOF may be changing it
		defer repl.switching.Unlock()
		repl.replicaOf(repl.settings().ReplicaOf)
	}
}

// Close ends every link and waits for the Replicator's goroutines.
func (repl *Replicator) Close() {
	repl.stop()
	repl.switching.Lock()
	repl.halt()
	repl.switching.Unlock()
	repl.Hurry()
	repl.workers.Wait()
	repl.finishRebase()
}

func (repl *Replicator) settings() *config.Settings { return repl.Settings.Current() }

// History returns the log's place in the replication history, with what is not
// applied yet. ok is false from when a full sync discards the data until one has
// replaced it.
func (repl *Replicator) History() (history replog.History, ok bool) {
	repl.mu.Lock()
	defer repl.mu.Unlock()
	return repl.Log.History(), !repl.incomplete
}
