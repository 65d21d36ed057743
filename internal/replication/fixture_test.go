package replication

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/ensure"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testNode is a Replicator whose data is the sequence of all that was written to it.
type testNode struct {
	*Replicator
	addr  string
	files testFiles
	shard *testShard
	// loadDelay slows the reading of a snapshot.
	loadDelay time.Duration

	// slowness is closed to let a slow record end.
	slowness chan struct{}
	// full denies the data room, and abandons counts the calls of AbandonSnapshots.
	full     atomic.Bool
	abandons atomic.Int64

	// slot is what commands hold, and dataMu guards data.
	slot, dataMu sync.Mutex
	data         []byte
}

func startNode(t *testing.T, shard *testShard, args ...string) *testNode {
	t.Helper()
	n := loadingNode(t, shard, args...)
	n.Start()
	return n
}

// loadingNode has yet to Start. It logs no PING, which would move the positions that tests compare.
func loadingNode(t *testing.T, shard *testShard, args ...string) *testNode {
	t.Helper()
	store, err := config.Load(append([]string{"--dir", t.TempDir(), "--repl-ping-replica-period", "3600"}, args...), nil)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n := &testNode{addr: listener.Addr().String(), shard: shard}
	n.files.written.Store(1 << 62)
	n.Replicator = New(Options{
		Log: replog.NewLog(), Clock: new(logmark.Clock), Admission: admission.New(), Settings: store, Data: n, Files: &n.files,
		NewReplayer: func(held func()) Replayer { return &testReplayer{node: n, held: held} },
		NewScanner:  func() Scanner { return new(testReplayer) },
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		},
		Port:   func() int { return listener.Addr().(*net.TCPAddr).Port },
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	n.mu.Lock()
	n.lastPing = time.Now()
	n.mu.Unlock()
	if shard != nil {
		n.SetShard(shard)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { n.serve(conn) })
		}
	})
	t.Cleanup(func() { _ = listener.Close(); n.Close(); serving.Wait() })
	return n
}

func (n *testNode) serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(n.ctx, func() { _ = conn.Close() })()
	var request Request
	in := bufio.NewReader(conn)
	for {
		args, err := readCommand(in)
		if err != nil {
			return
		}
		if string(args[0]) == "PSYNC" {
			offset, _ := strconv.ParseInt(string(args[2]), 10, 64)
			request.From = replog.Mark{ID: string(args[1]), Offset: offset - 1}
			request.Takeover = len(args) > 3
			if err := n.Serve(conn, request); err != nil {
				_, _ = conn.Write([]byte("-" + err.Error() + "\r\n"))
			}
			return
		}
		_ = request.Configure(args[1:])
		_, _ = conn.Write([]byte("+OK\r\n"))
	}
}

func readCommand(in *bufio.Reader) ([][]byte, error) {
	parser := resp.Parser{MaxBulk: 1 << 10}
	var buf []byte
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return nil, err
		}
		buf = append(buf, line...)
		if args, n, err := parser.Parse(buf, nil); n > 0 || err != nil {
			return args, err
		}
	}
}

func (n *testNode) endpoint() config.Endpoint {
	return config.Endpoint{Host: "127.0.0.1", Port: n.Port()}
}

func (n *testNode) write(value string) replog.Position {
	n.dataMu.Lock()
	n.data = append(n.data, value...)
	if n.Log.Active() {
		n.Log.Append(resp.AppendCommand(nil, "ADD", value))
	}
	n.dataMu.Unlock()
	n.Log.Flush()
	return n.Log.End()
}

func (n *testNode) contents() []byte {
	n.dataMu.Lock()
	defer n.dataMu.Unlock()
	return slices.Clip(n.data)
}

func (n *testNode) Dump(_ context.Context, w io.Writer, _ Greeting, cut func(replog.Position) error) error {
	n.dataMu.Lock()
	data, at := n.data, n.Log.Applied()
	n.dataMu.Unlock()
	if err := cut(at); err != nil {
		return err
	}
	_, err := io.Copy(w, io.MultiReader(bytes.NewReader([]byte("RDB")), bytes.NewReader(data)))
	return err
}

func (n *testNode) CheckHeader(r *bufio.Reader) error {
	if header, err := r.Peek(3); string(header) != "RDB" {
		return errors.Join(errors.New("not a snapshot"), err)
	}
	return nil
}

func (n *testNode) Check(_ context.Context, r io.Reader) error {
	all, err := io.ReadAll(r)
	if bytes.Contains(all, []byte("unreadable")) {
		return errors.New("it holds an unreadable value")
	}
	return err
}

func (n *testNode) Load(_ context.Context, r io.Reader) error {
	var all bytes.Buffer
	for {
		time.Sleep(n.loadDelay)
		if _, err := io.CopyN(&all, r, 64<<10); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	data, ok := bytes.CutPrefix(all.Bytes(), []byte("RDB"))
	if !ok {
		return errors.New("not a snapshot")
	}
	n.dataMu.Lock()
	defer n.dataMu.Unlock()
	n.data = data
	return nil
}

func (n *testNode) HasRoom(int64) bool { return !n.full.Load() }

func (n *testNode) AbandonSnapshots() { n.abandons.Add(1) }

func (n *testNode) Clear() {
	n.dataMu.Lock()
	defer n.dataMu.Unlock()
	n.data = nil
}

func (n *testNode) Empty() bool { return len(n.contents()) == 0 }

func (n *testNode) Barrier() {
	n.slot.Lock()
	defer n.slot.Unlock()
}

// read holds the node's one slot until release is called, or the queue is overdue.
func (n *testNode) read(t *testing.T) (release func()) {
	t.Helper()
	n.slot.Lock()
	ctx, cancel := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	reader.Go(func() {
		defer n.slot.Unlock()
		for !n.Log.Overdue() && pulse.Sleep(ctx, time.Millisecond) == nil {
		}
	})
	release = func() { cancel(); reader.Wait() }
	t.Cleanup(release)
	return release
}

// testReplayer adds each value to the data. It fails at the value "fails", and
// takes the node's slowness for the value "slow".
type testReplayer struct {
	node   *testNode
	held   func()
	parser resp.Parser
	args   [][]byte
}

func (r *testReplayer) Reset() { r.parser = r.parser.Restarted() }

func (r *testReplayer) Next(p []byte) (n int, err error) {
	r.parser.MaxBulk = 1 << 30
	if r.args, n, err = r.parser.Parse(p, nil); n > 0 && len(r.args) > 0 && string(r.args[0]) == "UNKNOWN" {
		return 0, errors.New("an unknown command")
	}
	return n, err
}

func (r *testReplayer) Apply(p []byte) (total int, err error) {
	for {
		n, err := r.Next(p[total:])
		if n == 0 {
			return total, err
		}
		if err := r.apply(p[total : total+n]); err != nil {
			return total, err
		}
		total += n
	}
}

func (r *testReplayer) apply(record []byte) error {
	n := r.node
	if !n.slot.TryLock() {
		r.held()
		n.slot.Lock()
	}
	defer n.slot.Unlock()
	var value []byte
	if len(r.args) == 2 && string(r.args[0]) == "ADD" {
		value = r.args[1]
	}
	switch string(value) {
	case "fails":
		return ErrDiverged
	case "slow":
		<-n.slowness
	}
	n.dataMu.Lock()
	defer n.dataMu.Unlock()
	n.data = append(n.data, value...)
	n.Log.Relay(record, 0)
	return nil
}

// testFiles is an append-only file that has whatever the test says it has.
type testFiles struct {
	written atomic.Int64
	// rebased, if set, makes Rebase wait for it.
	rebased chan struct{}
	// discarded does the same for Discard, and discards counts its calls.
	discarded chan struct{}
	discards  atomic.Int64
	// failing makes Rebase fail.
	failing atomic.Bool
	// stuck makes Discard fail, and rebases counts the calls of Rebase.
	stuck   atomic.Bool
	rebases atomic.Int64
	change  broadcast.Signal
}

func (f *testFiles) Discard() error {
	if f.discards.Add(1); f.discarded != nil {
		<-f.discarded
	}
	if f.stuck.Load() {
		return errors.New("the disk hangs")
	}
	return nil
}

func (f *testFiles) Rebase(ctx context.Context) error {
	if f.rebases.Add(1); f.failing.Load() {
		return errors.New("the disk is full")
	}
	if f.rebased != nil {
		select {
		case <-f.rebased:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (f *testFiles) Progress() (written, synced replog.Position, on bool) {
	p := replog.Position(f.written.Load())
	return p, p, true
}

func (f *testFiles) Changed() <-chan struct{} { return f.change.Next() }

func (f *testFiles) reach(p replog.Position) {
	f.written.Store(int64(p))
	f.change.Fire()
}

// testShard records the highest acknowledgement of each incarnation.
type testShard struct {
	incarnation atomic.Int64
	acked       sync.Map
	arrivals    atomic.Int64
}

func (s *testShard) Token() string { return strconv.FormatInt(s.incarnation.Load(), 10) }

func (s *testShard) Discarding(context.Context) error { s.incarnation.Add(1); return nil }

func (s *testShard) InSync() bool { return true }

func (s *testShard) Admit(token string) (Link, error) { return testLink{s, token}, nil }

func (s *testShard) ackedBy(token string) replog.Position {
	if p, ok := s.acked.Load(token); ok {
		return p.(replog.Position)
	}
	return -1
}

type testLink struct {
	shard *testShard
	token string
}

func (l testLink) Acked(p replog.Position) { l.shard.acked.Store(l.token, p) }

func (l testLink) Arriving() { l.shard.arrivals.Add(1) }

func (testLink) Close() {}

func awaitCopy(t *testing.T, master, replica *testNode) {
	t.Helper()
	ensure.Eventually(t, "the replica has the master's data", func() bool {
		return replica.Log.History().Current == master.Log.History().Current &&
			replica.Status().Master.Up && bytes.Equal(replica.contents(), master.contents())
	})
}
