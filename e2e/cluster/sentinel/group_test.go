// Package sentinel_test follows docs/sentinel.md: a group that answers Sentinel's
// clients, and standalone nodes under the tools that Redis users already run.
package sentinel_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

const name = "mymaster"

func TestMain(m *testing.M) {
	logging.Disable()
	rig.EnterNetwork()
	os.Exit(m.Run())
}

// brisk is for the tests that wait the node timeout out.
var brisk = []string{"--cluster-node-timeout", "2000"}

// member is a node with a sentinel-port.
type member struct {
	*proc.Server
	sentinel string
}

type group []*member

func freePort(t *testing.T) string {
	t.Helper()
	ports, err := proc.ReservePorts(1)
	rig.Check(t, err)
	t.Cleanup(ports.Release)
	return strconv.Itoa(ports.First)
}

func prepareMember(t *testing.T, options proc.Options) *member {
	t.Helper()
	port := freePort(t)
	options.Args = slices.Concat([]string{"--cluster-enabled", "yes", "--sentinel-port", port}, rig.Steady, options.Args)
	s := proc.Prepare(t, options)
	return &member{s, net.JoinHostPort(s.Host, port)}
}

func startMember(t *testing.T, args ...string) *member {
	t.Helper()
	m := prepareMember(t, proc.Options{Args: args})
	rig.Check(t, m.Restart())
	return m
}

// startGroup lets a test run beside others, and forms a group.
func startGroup(t *testing.T, args ...string) group {
	t.Helper()
	t.Parallel()
	g := group{startMember(t, args...), startMember(t, args...), startMember(t, args...)}
	g.create(t)
	return g
}

func (g group) create(t *testing.T) {
	t.Helper()
	words := []string{"create", "--sentinel", name}
	for _, m := range g {
		words = append(words, m.Addr())
	}
	proc.Operate(t, true, "takes writes", words...)
}

func (g group) sentinels() (addresses []string) {
	for _, m := range g {
		addresses = append(addresses, m.sentinel)
	}
	return addresses
}

func (g group) without(m *member) group {
	return slices.DeleteFunc(slices.Clone(g), func(other *member) bool { return other == m })
}

func dial(t *testing.T, address string) *wire.Conn {
	t.Helper()
	conn, err := wire.Dial(address)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// ask sends one command to a Sentinel port.
func ask(address string, args ...string) (wire.Reply, error) {
	conn, err := wire.Dial(address)
	if err != nil {
		return wire.Reply{}, err
	}
	defer conn.Close()
	return conn.Call(args...)
}

// expect checks that a reply, as it is printed, contains some text.
func expect(t *testing.T, conn *wire.Conn, line, want string) {
	t.Helper()
	args, err := wire.Split(line)
	rig.Check(t, err)
	if reply, err := conn.Do(args...); err != nil || !strings.Contains(reply.String(), want) {
		t.Errorf("%s: got %v, %v, want %s", line, reply, err, want)
	}
}

func expectClosed(t *testing.T, conn *wire.Conn) {
	t.Helper()
	if reply, err := conn.Receive(); err == nil || os.IsTimeout(err) {
		t.Errorf("the connection is still open: %v, %v", reply, err)
	}
}

// master waits until all the nodes name one of them, and the others are in sync with it.
func (g group) master(t *testing.T) (master *member) {
	t.Helper()
	proc.Eventually(t, "the group agrees on its master", func() error {
		master = nil
		for _, m := range g {
			reply, err := ask(m.sentinel, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)
			if err != nil {
				return err
			}
			named := strings.Join(reply.Strings(), ":")
			i := slices.IndexFunc(g, func(m *member) bool { return m.Addr() == named })
			if i < 0 || master != nil && master != g[i] {
				return fmt.Errorf("%s names %q", m, named)
			}
			master = g[i]
			if m != master {
				if err := follows(m.Server, master.Server); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return master
}

func follows(replica, master *proc.Server) error {
	reply, err := replica.Call("INFO", "replication")
	if info := reply.Info(); err == nil && (info["master_link_status"] != "up" || info["master_port"] != strconv.Itoa(master.Port)) {
		return fmt.Errorf("%s does not follow %s", replica, master)
	}
	return err
}
