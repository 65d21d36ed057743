package migration

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/base/database"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/commands/hashcmd"
	"shoal/internal/commands/keycmd"
	"shoal/internal/commands/listcmd"
	"shoal/internal/commands/stringcmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/persistence/rdb"
	"shoal/slots"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The tags {b} and {f} are in these slots, and {a} is not.
var moving = []slots.Range{{First: 0, Last: 4095}}

// ample is the patience of a test that is not about silence.
const ample = 30 * time.Second

// ClusterCommands is set from outside the package, since their package imports this one.
var ClusterCommands []*engine.Spec

type testNode struct {
	*Migrator
	tb       testing.TB
	commands *engine.Engine
	client   *enginetest.Client
}

func newNode(tb testing.TB) *testNode {
	e := enginetest.NewEngine(tb, slices.Concat(stringcmd.Commands(), hashcmd.Commands(), listcmd.Commands(),
		keycmd.Commands(), dumpcmd.Commands(nil), ClusterCommands)...)
	return &testNode{tb: tb, commands: e, client: enginetest.NewClient(e), Migrator: New(Parts{
		Settings: e.Settings, Keyspace: e.Keyspace, Room: e.Limit, Log: e.Log, Gate: e.Gate, Drop: e.DropSlots,
		NewImporter: func(ctx context.Context, r []slots.Range) Importer { return e.NewImporter(ctx, r) },
		NewFilter:   func(r []slots.Range, db database.ID) Filter { return e.NewLogFilter(r, db) },
	})}
}

// do runs commands, and returns the last one's reply.
func (n *testNode) do(lines ...string) (reply string) {
	n.tb.Helper()
	for _, line := range lines {
		if reply = n.client.Do(strings.Fields(line)...); reply[0] == '-' {
			n.tb.Fatalf("%.60s: %s", line, reply)
		}
	}
	return reply
}

func (n *testNode) limitRate(limit string) {
	n.tb.Helper()
	if err := n.Settings.Set(config.Pair{Name: "cluster-migration-rate-limit", Value: limit}); err != nil {
		n.tb.Fatal(err)
	}
}

func (n *testNode) digest() rdb.Digest {
	tx := n.Keyspace.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	return rdb.DigestAll(tx)
}

// addReplica returns a node that runs this one's log from now on, and holds its gate.
func (n *testNode) addReplica() *testNode {
	replica := newNode(n.tb)
	log, replayer, hold := n.Log.NewReader(), replica.commands.NewReplayer(true), n.Gate.Hold(n.Log.End())
	wake := make(chan struct{}, 1)
	remove := n.Log.AddSink(func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	var running sync.WaitGroup
	n.tb.Cleanup(func() { remove(); close(wake); running.Wait() })
	running.Go(func() {
		var unapplied []byte
		for range wake {
			for p := log.Peek(); len(p) > 0; p = log.Peek() {
				unapplied = append(unapplied, p...)
				log.Advance(len(p))
				used, err := replayer.Apply(unapplied)
				if err != nil {
					n.tb.Error(err)
				}
				unapplied = discard(unapplied, used)
				hold.Advance(log.Position())
			}
		}
	})
	return replica
}

func connect(tb testing.TB) (near, far net.Conn) {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	near, dialErr := net.Dial("tcp", listener.Addr().String())
	far, err = listener.Accept()
	if err := errors.Join(dialErr, err, listener.Close()); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func (n *testNode) send(conn net.Conn, job Job) *Transfer {
	transfer := n.Send(n.tb.Context(), conn, job)
	n.tb.Cleanup(transfer.Close)
	return transfer
}

// receive starts Receive, and returns what waits for its result.
func (n *testNode) receive(ctx context.Context, conn net.Conn, job Job) (outcome func() error) {
	result := make(chan error, 1)
	go func() { result <- n.Receive(ctx, conn, job) }()
	outcome = sync.OnceValue(func() error { return <-result })
	n.tb.Cleanup(func() { _ = outcome() })
	return outcome
}

func start(source, target *testNode, patience time.Duration) (_ *Transfer, outcome func() error) {
	near, far := connect(source.tb)
	job := Job{Slots: moving, Patience: patience}
	return source.send(near, job), target.receive(source.tb.Context(), far, job)
}

func catchUp(tb testing.TB, transfer *Transfer) {
	tb.Helper()
	select {
	case <-transfer.CaughtUp():
	case <-transfer.Done():
		tb.Fatal(transfer.Err())
	}
}

func finish(tb testing.TB, transfer *Transfer, outcome func() error) {
	tb.Helper()
	if err := errors.Join(transfer.Finish(tb.Context()), outcome()); err != nil {
		tb.Fatal(err)
	}
}

func wantError(tb testing.TB, err error, text string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		tb.Errorf("got the error %v, want %q in it", err, text)
	}
}
