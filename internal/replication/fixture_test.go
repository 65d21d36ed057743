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

	"shoal/internal/admission"
	"shoal/internal/broadcast"
	"shoal/internal/config"
	"shoal/internal/ensure"
	"shoal/internal/replog"
	"shoal/internal/resp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testNode is an Engine whose data is the sequence of all that was written to it.
type testNode struct {
	*Engine
	addr  string
	files testFiles
	shard *testShard
	// loadDelay slows the reading of a snapshot.
	loadDelay time.Duration

	dataMu sync.Mutex
	data   []byte
}

func startNode(t *testing.T, shard *testShard, args ...string) *testNode {
	t.Helper()
	n := loadingNode(t, shard, args...)
	n.Start()
	return n
}

// loadingNode has yet to Start.
func loadingNode(t *testing.T, shard *testShard, args ...string) *testNode {
	t.Helper()
	store, err := config.Load(append([]string{"--dir", t.TempDir()}, args...), nil)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n := &testNode{addr: listener.Addr().String(), shard: shard}
	n.files.written.Store(1 << 62)
	n.Engine = New(Options{
		Log: replog.NewLog(), Admission: admission.New(), Settings: store, Data: n, Files: &n.files,
		NewReplayer: func() Replayer { return &testReplayer{node: n, parser: resp.Parser{MaxBulk: 1 << 30}} },
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		},
		Port:   func() int { return listener.Addr().(*net.TCPAddr).Port },
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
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

func (n *testNode) Dump(_ context.Context, w io.Writer, cut func(replog.Position) error) error {
	n.dataMu.Lock()
	data, at := n.data, n.Log.End()
	n.dataMu.Unlock()
	if err := cut(at); err != nil {
		return err
	}
	_, err := io.Copy(w, io.MultiReader(bytes.NewReader([]byte("RDB")), bytes.NewReader(data)))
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

func (n *testNode) Clear() {
	n.dataMu.Lock()
	defer n.dataMu.Unlock()
	n.data = nil
}

func (n *testNode) Empty() bool { return len(n.contents()) == 0 }

func (n *testNode) Barrier() { n.contents() }

type testReplayer struct {
	node   *testNode
	parser resp.Parser
}

func (r *testReplayer) Apply(p []byte) (total int, err error) {
	r.node.dataMu.Lock()
	defer r.node.dataMu.Unlock()
	for {
		args, n, err := r.parser.Parse(p[total:], nil)
		if n == 0 {
			return total, err
		}
		if len(args) == 2 && string(args[0]) == "ADD" {
			r.node.data = append(r.node.data, args[1]...)
		}
		r.node.Log.Append(p[total : total+n])
		total += n
	}
}

// testFiles is an append-only file that has whatever the test says it has.
type testFiles struct {
	written atomic.Int64
	// rebased, if set, makes Rebase wait for it.
	rebased chan struct{}
	change  broadcast.Signal
}

func (f *testFiles) Discard() error { return nil }

func (f *testFiles) Rebase(ctx context.Context) error {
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

func (testLink) Close() {}

func awaitCopy(t *testing.T, master, replica *testNode) {
	t.Helper()
	ensure.Eventually(t, "the replica has the master's data", func() bool {
		return replica.Log.History().Current == master.Log.History().Current &&
			replica.Status().Master.Up && bytes.Equal(replica.contents(), master.contents())
	})
}
