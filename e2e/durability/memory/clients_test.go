package memory_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/wire"
)

// idle is more than a server with no data takes.
const idle = 50 * mib

func TestSubscribersThatDoNotReadShareOneCopy(t *testing.T) {
	t.Parallel()
	server := proc.Run(t, proc.Options{})
	var subscribers []*wire.Conn
	for range 30 {
		subscribers = append(subscribers, server.Connect(t))
		if _, err := subscribers[len(subscribers)-1].Call("SUBSCRIBE", "news"); err != nil {
			t.Fatal(err)
		}
	}
	const count = 2500
	message := func(i int) string { return strconv.Itoa(i) + strings.Repeat("x", 10_000) }
	publisher := server.Connect(t)
	for i := range count {
		if _, err := publisher.Call("PUBLISH", "news", message(i)); err != nil {
			t.Fatal(err)
		}
	}
	if held := info(t, server, "mem_clients_normal"); held < 10*mib || held > 32*mib {
		t.Errorf("25 MB of messages count as %d MiB", held/mib)
	}
	peakedBelow(t, server, idle+2*32*mib)
	for i := range count {
		if reply, err := subscribers[0].Receive(); err != nil || reply.Strings()[2] != message(i) {
			t.Fatalf("message %d is %.50s (%v)", i, reply.String(), err)
		}
	}
	for _, conn := range subscribers {
		_ = conn.Close()
	}
	server.AwaitInfo(t, "mem_clients_normal", "0")
	givesBack(t, server, idle)
}

// pipelineUnread has clients ask for 80 MB each, and returns them before they read.
func pipelineUnread(t *testing.T, server *proc.Server, clients int) (conns []*wire.Conn, value string) {
	t.Helper()
	value = strings.Repeat("x", 10_000)
	server.Must(t, "SET", "key", value)
	for range clients {
		conn := server.Connect(t)
		if err := conn.SendRaw(bytes.Repeat(wire.AppendCommand(nil, "GET", "key"), gets)); err != nil {
			t.Fatal(err)
		}
		conns = append(conns, conn)
	}
	return conns, value
}

const gets = 8000

func readAll(t *testing.T, conn *wire.Conn, value string) {
	t.Helper()
	for i := range gets {
		if reply, err := conn.Receive(); err != nil || reply.Text != value {
			t.Fatalf("reply %d is %.50s (%v)", i, reply.String(), err)
		}
	}
}

func awaitHeld(t *testing.T, server *proc.Server, least int) {
	t.Helper()
	proc.Eventually(t, "replies to pile up", func() error {
		if held := info(t, server, "mem_clients_normal"); held < least {
			return fmt.Errorf("clients hold %d MiB", held/mib)
		}
		return nil
	})
}

func TestUnreadRepliesTakeNoMoreThanTheirLimit(t *testing.T) {
	t.Parallel()
	server := proc.Run(t, proc.Options{})
	conns, value := pipelineUnread(t, server, 3)
	awaitHeld(t, server, 3*64*mib)
	peakedBelow(t, server, idle+3*64*mib)
	readAll(t, conns[0], value)
	_, _ = conns[1].Close(), conns[2].Close()
	givesBack(t, server, idle)
}

func TestPipelinesAreSlowedAndNotClosedWhenMemoryIsScarce(t *testing.T) {
	t.Parallel()
	server := runLimited(t)
	conns, value := pipelineUnread(t, server, 8)
	awaitHeld(t, server, info(t, server, "memory_budget_clients")/2)
	readAll(t, conns[7], value)
	readAll(t, conns[0], value)
	if closed := info(t, server, "evicted_clients"); closed != 0 {
		t.Errorf("%d clients were closed", closed)
	}
	peakedBelow(t, server, limit)
}

// sendWithoutEnd has clients each send the start of a huge request, until they are closed.
func sendWithoutEnd(t *testing.T, server *proc.Server) {
	t.Helper()
	var senders sync.WaitGroup
	for range 4 {
		conn := server.Connect(t)
		senders.Go(func() {
			err := conn.SendRaw([]byte("*1\r\n$400000000\r\n"))
			for piece, sent := make([]byte, mib), 0; err == nil; sent += mib {
				if err = conn.SendRaw(piece); sent > limit {
					t.Error("a client was never closed")
					return
				}
			}
		})
	}
	senders.Wait()
}

func TestInputIsBoundedByDefault(t *testing.T) {
	t.Parallel()
	server := runLimited(t)
	sendWithoutEnd(t, server)
	server.AwaitInfo(t, "evicted_clients", "4")
	peakedBelow(t, server, limit)
	givesBack(t, server, idle)
}

func runLimitedProxy(t *testing.T) (node, proxy *proc.Server) {
	t.Helper()
	node = proc.Run(t, proc.Options{Args: []string{"--cluster-enabled", "yes"}})
	node.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	node.AwaitInfo(t, "cluster_enabled", "1")
	return node, proc.Run(t, proc.Options{Seeds: []string{node.Addr()}, Args: []string{"--maxmemory-process", strconv.Itoa(limit)}})
}

func TestTheProxySlowsAStreamThatIsLargerThanItsBudget(t *testing.T) {
	t.Parallel()
	node, proxy := runLimitedProxy(t)
	conn, request := proxy.Connect(t), wire.AppendCommand(nil, "SET", "key", strings.Repeat("x", 10_000))
	batches := limit / 2 / (100 * len(request))
	node.Must(t, "CLIENT", "PAUSE", "500", "WRITE") // so that the client is the faster
	var sender sync.WaitGroup
	defer sender.Wait()
	defer func() { _ = conn.Close() }()
	sender.Go(func() {
		batch := bytes.Repeat(request, 100)
		for range batches {
			if err := conn.SendRaw(batch); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for i := range batches * 100 {
		if reply, err := conn.Receive(); err != nil || reply.Text != "OK" {
			t.Fatalf("reply %d is %s (%v)", i, reply, err)
		}
	}
}

func TestTheProxyTakesAWholePipelineBeforeItsRepliesAreRead(t *testing.T) {
	t.Parallel()
	_, proxy := runLimitedProxy(t)
	const count = 2500
	conn, value := proxy.Connect(t), strings.Repeat("x", 10_000)
	if err := conn.SendRaw(bytes.Repeat(wire.AppendCommand(nil, "SET", "key", value, "GET"), count)); err != nil {
		t.Fatal(err)
	}
	for i := range count {
		if reply, err := conn.Receive(); err != nil || i > 0 && reply.Text != value {
			t.Fatalf("reply %d is %.50s (%v)", i, reply.String(), err)
		}
	}
}

func TestTheProxyBoundsItsClientsToo(t *testing.T) {
	t.Parallel()
	_, proxy := runLimitedProxy(t)
	conns, value := pipelineUnread(t, proxy, 16)
	readAll(t, conns[15], value)
	readAll(t, conns[0], value)
	if closed := info(t, proxy, "proxy_client_overflows_total"); closed != 0 {
		t.Errorf("%d clients were closed", closed)
	}
	for _, conn := range conns {
		_ = conn.Close()
	}
	sendWithoutEnd(t, proxy)
	peakedBelow(t, proxy, limit)
	givesBack(t, proxy, idle)
}

func TestLargeScriptsTakeTurns(t *testing.T) {
	t.Parallel()
	server := runLimited(t, "--maxmemory", "10mb")
	const source = "local held = {} for i = 1, 14 do held[i] = ('x'):rep(1e6) end for i = 1, 1e7 do end return #held"
	var scripts sync.WaitGroup
	for i := range 12 {
		conn := server.Connect(t)
		scripts.Go(func() {
			if reply, err := conn.Call("EVAL", source, "1", strconv.Itoa(i)); err != nil {
				t.Errorf("got %s (%v)", reply, err)
			}
		})
	}
	scripts.Wait()
	// All at once they would hold nine budgets. The peak includes garbage, which varies with the collector's pace.
	peakedBelow(t, server, idle+2*info(t, server, "memory_budget_scripts"))
	server.AwaitInfo(t, "mem_running_scripts", "0")
	givesBack(t, server, idle)
}
