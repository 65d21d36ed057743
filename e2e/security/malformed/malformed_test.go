// Package malformed sends every command bad and extreme arguments, resets
// connections at awkward moments, and requires that servers and the proxy go on
// answering. A longer run:
//
//	go test ./e2e/security/malformed -rounds 2000 -seed 7
package malformed

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the requests")
	rounds = flag.Int("rounds", 40, "how many requests each command gets")
)

// Some commands make a server dial, so the tests have a network of their own.
func TestMain(m *testing.M) {
	rig.EnterNetwork()
	os.Exit(m.Run())
}

// small keeps what an extreme argument may rightly ask for within a test's means.
var small = strings.Fields("--io-threads 2 --proto-max-bulk-len 1mb --client-output-buffer-limit normal 4mb 0 0")

var nodeArgs = slices.Concat(small, strings.Fields("--maxmemory 64mb --appendonly yes --notify-keyspace-events KEA --slowlog-log-slower-than 0 --latency-monitor-threshold 1"))

func TestAStandaloneServerSurvives(t *testing.T) {
	rig.NeedNetwork(t)
	t.Parallel()
	s := proc.Run(t, proc.Options{Args: nodeArgs})
	c := newClient(t, s)
	c.try(subjects(t, s))
	c.trySettings()
	// What it accepted must also load.
	rig.Check(t, s.Restart())
}

func TestAClusterSurvives(t *testing.T) {
	rig.NeedNetwork(t)
	t.Parallel()
	cluster := rig.Run(t, rig.Options{Masters: 1, Replicas: 1, Brisk: true, Args: nodeArgs})
	master, replica := cluster.MustShard(t, "k")
	var onData, onTopology []*subject
	for _, s := range subjects(t, master.Server) {
		if s.name[0] == "CLUSTER" {
			s.keywords, onTopology = append(s.keywords, slices.Repeat([]string{master.ID, replica.ID}, 8)...), append(onTopology, s)
		} else {
			onData = append(onData, s)
		}
	}
	newClient(t, master.Server).try(onData)
	cluster.MustSettle(t)
	newClient(t, master.Server).try(onTopology)
	replica.Must(t, "PING")
}

func TestTheProxySurvives(t *testing.T) {
	rig.NeedNetwork(t)
	t.Parallel()
	cluster := rig.Run(t, rig.Options{Masters: 2, Args: nodeArgs})
	proxy := proc.Run(t, proc.Options{Seeds: cluster.Addrs(), Args: []string{"--io-threads", "2", "--cache-size", "1mb"}})
	newClient(t, proxy).try(subjects(t, cluster.Nodes[0].Server))
	proxy.Must(t, "MSET", "a", "1", "b", "2")
	cluster.MustSettle(t)
}

// client sends one server its requests.
type client struct {
	t      *testing.T
	server *proc.Server
	random *rand.Rand
	// nobody is a port of loopback on which nothing listens.
	nobody string
	socket *net.TCPConn
	conn   *wire.Conn
	// latest and setting are the last requests, and what they ran under, for the report.
	latest  []string
	setting string
}

func newClient(t *testing.T, s *proc.Server) *client {
	t.Helper()
	ports, err := proc.ReservePorts(1)
	rig.Check(t, err)
	c := &client{t: t, server: s, nobody: strconv.Itoa(ports.First)}
	t.Cleanup(ports.Release)
	t.Cleanup(c.reset)
	return c
}

func (c *client) fail(err error) {
	c.t.Helper()
	c.t.Fatalf("seed %d%s: %v, after:\n%s", *seed, c.setting, err, strings.Join(c.latest, "\n"))
}

// reset ends the connection with an RST, whatever is unread or unsent.
func (c *client) reset() {
	if c.socket != nil {
		_ = c.socket.SetLinger(0) // it may have been closed from the other side
		_ = c.socket.Close()
		c.socket = nil
	}
}

func (c *client) encode(requests ...[]string) (raw []byte) {
	if c.socket == nil {
		socket, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", c.server.Addr())
		if err != nil {
			c.fail(err)
		}
		c.socket, c.conn = socket.(*net.TCPConn), wire.NewConn(socket) //nolint:forcetypeassert // it is TCP
	}
	for _, request := range requests {
		raw = wire.AppendCommand(raw, request...)
		c.latest = append(c.latest[max(0, len(c.latest)-12):], fmt.Sprintf("%.100q", request))
	}
	return raw
}

// exchange returns the replies up to a marker that it sends behind the requests.
// The server may hang up, but it may stay silent only if a request blocks.
func (c *client) exchange(blocks bool, requests ...[]string) (replies []wire.Reply) {
	const marker = "the end"
	raw := c.encode(append(requests, []string{"RESET"}, []string{"ECHO", marker})...)
	if c.conn.Timeout = wire.DefaultTimeout; blocks {
		c.conn.Timeout = 5 * time.Millisecond
	}
	for err := c.conn.SendRaw(raw); err == nil; {
		var reply wire.Reply
		if reply, err = c.conn.Receive(); reply.Text == marker {
			return replies
		} else if errors.Is(err, os.ErrDeadlineExceeded) && !blocks {
			_ = c.server.Signal(syscall.SIGQUIT) // which puts its goroutines in the log
			<-c.server.Exited()
			c.fail(err)
		}
		replies = append(replies, reply)
	}
	c.reset()
	return nil
}

// abandon sends requests, perhaps cut short or garbled, and resets the connection unread.
func (c *client) abandon(requests ...[]string) {
	raw := c.encode(append([][]string{{"PING"}}, requests...)...)
	switch at := c.random.IntN(len(raw)); c.random.IntN(3) {
	case 0:
		raw = raw[:at]
	case 1:
		raw = append(raw, pick(c.random, []string{"*-1\r\n", "*2147483647\r\n", "*1\r\n$-1\r\n", "*1\r\n$9223372036854775807\r\n", "*1\r\n*1\r\n", "\"\r\n", "\x00\n"})...)
	}
	_ = c.conn.SendRaw(raw) // the server may have hung up already
	c.reset()
}

func (c *client) try(all []*subject) {
	all = slices.DeleteFunc(all, func(s *subject) bool { return s.name[0] == "SHUTDOWN" })
	for round := range *rounds {
		for i, s := range all {
			// Some replies depend on the time. What is learnt from one must not change every later request.
			c.random = rand.New(rand.NewPCG(*seed, uint64(round*len(all)+i))) //nolint:gosec // seeded on purpose
			if i%32 == 0 {
				c.refill()
			}
			c.tryOne(s)
		}
	}
	c.reset()
	c.server.Must(c.t, "PING")
}

// refill makes the keys anew, and replaces some by damaged copies if the server takes them.
func (c *client) refill() {
	c.exchange(false, slices.Concat([][]string{append([]string{"DEL"}, keys...)}, fixtures)...)
	for range 3 {
		key := pick(c.random, keys)
		if dump := c.exchange(false, []string{"DUMP", key}); len(dump) > 0 && dump[0].Kind == wire.Bulk && !dump[0].Nil {
			c.exchange(false, []string{"RESTORE", key, "0", damage(c.random, dump[0].Text), "REPLACE"})
		}
	}
}

func (c *client) tryOne(s *subject) {
	request := s.request(c.random)
	name := strings.Join(request[:min(2, len(request))], " ")
	var undo []string
	blocks := s.blocks
	switch {
	case request[0] == "MIGRATE":
		c.aimAtNobody(request[1:])
	case name == "CLUSTER MEET":
		c.aimAtNobody(request[2:])
	case request[0] == "REPLICAOF", request[0] == "SLAVEOF":
		c.aimAtNobody(request[1:])
		undo = []string{"REPLICAOF", "NO", "ONE"}
	case request[0] == "FAILOVER":
		undo = []string{"FAILOVER", "ABORT"}
	case name == "CLIENT PAUSE":
		undo = []string{"CLIENT", "UNPAUSE"}
	case request[0] == "PSYNC", request[0] == "SYNC":
		blocks = true
	}
	switch way := c.random.IntN(16); {
	case undo != nil:
		c.exchange(false, request, undo)
	case way == 0, request[0] == "PSYNC" && way < 8:
		c.abandon(request)
	case way == 1:
		c.abandon([]string{"WATCH", pick(c.random, keys)}, []string{"MULTI"}, request, []string{"EXEC"})
	case way == 2:
		c.exchange(blocks, []string{"MULTI"}, request, request, []string{"EXEC"})
	case way == 3:
		c.exchange(blocks, append([]string{"EVAL", "return redis.call(unpack(ARGV))", "1", keys[0]}, request...))
	case way == 4:
		c.exchange(blocks, []string{"HELLO", "3"}, []string{"CLIENT", "TRACKING", "ON"}, []string{"SUBSCRIBE", "a"}, request)
	default:
		if replies := c.exchange(blocks, request); len(replies) > 0 {
			s.learn(request, replies[0])
		}
	}
}

func (c *client) aimAtNobody(hostAndPort []string) {
	copy(hostAndPort, []string{"127.0.0.1", c.nobody})
}

// trySettings gives each number among the settings its extremes, and works under each.
func (c *client) trySettings() {
	pairs := c.server.Must(c.t, "CONFIG", "GET", "*").Strings()
	for pair := range slices.Chunk(pairs, 2) {
		if _, err := strconv.Atoi(pair[1]); err != nil {
			continue
		}
		for _, value := range []string{"-9223372036854775808", "-1", "0", "1", "2147483647", "9223372036854775807"} {
			c.setting = ", " + pair[0] + " " + value
			if set := c.exchange(false, []string{"CONFIG", "SET", pair[0], value}); len(set) > 0 && set[0].Kind == wire.Status {
				c.exchange(false, slices.Concat([][]string{append([]string{"DEL"}, keys...)}, fixtures, [][]string{{"INFO", "everything"}})...)
			}
			c.exchange(false, []string{"CONFIG", "SET", pair[0], pair[1]})
		}
	}
}
