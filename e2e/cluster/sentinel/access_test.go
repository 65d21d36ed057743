package sentinel_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/wire/certs/certstest"
)

func TestTheSentinelPortHasTheNodesUsersAndLimits(t *testing.T) {
	t.Parallel()
	m := startMember(t, "--requirepass", "secret", "--user", "app", "on", ">pw", "+sentinel", "-sentinel|failover", "+subscribe", "&+switch-master")
	admin, conn := m.Connect(t), dial(t, m.sentinel)
	expect(t, admin, "AUTH secret", "OK")
	expect(t, conn, "SENTINEL MASTERS", "NOAUTH")
	expect(t, conn, "AUTH wrong", "WRONGPASS")
	expect(t, conn, "AUTH secret", "OK")
	expect(t, conn, "PING", "PONG")
	expect(t, conn, "AUTH app pw", "OK")
	expect(t, conn, "SENTINEL MASTER "+name, "No such master")
	expect(t, conn, "SENTINEL FAILOVER "+name, "NOPERM")
	expect(t, conn, "SUBSCRIBE +slave", "NOPERM")
	expect(t, admin, "ACL LOG", "sentinel|failover")

	expect(t, admin, "CONFIG SET maxclients 2", "OK")
	for _, address := range []string{m.sentinel, m.Addr()} {
		if reply, _ := dial(t, address).Receive(); !strings.Contains(reply.Text, "max number of clients") {
			t.Errorf("a third client of %s: %v", address, reply)
		}
	}
	expect(t, admin, "ACL DELUSER app", "1")
	expectClosed(t, conn)
}

func TestAnAnonymousSentinelPortOnlyTellsAddresses(t *testing.T) {
	g := startGroup(t, "--sentinel-anonymous", "yes")
	g[0].Must(t, "CONFIG", "SET", "requirepass", "secret")
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: name, SentinelAddrs: g.sentinels(), Password: "secret"})
	defer client.Close()
	rig.Check(t, client.Set(t.Context(), "a", 1, 0).Err())
	conn := dial(t, g[0].sentinel)
	expect(t, conn, "SENTINEL FAILOVER "+name, "NOPERM")
	expect(t, conn, "PING"+strings.Repeat(" x", 20), "unauthenticated multibulk length")

	// Each of these parks the connection, so they arrive faster than they run.
	flood := dialTCP(t, g[0].sentinel)
	_ = flood.SetDeadline(time.Now().Add(30 * time.Second))
	const requests = 1 << 20
	go func() { _, _ = io.WriteString(flood, strings.Repeat("SENTINEL MASTERS\r\n", requests)) }()
	if _, err := io.Copy(io.Discard, flood); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("an anonymous client's input grew past 1 MiB")
	}
}

func TestTheSentinelPortSpeaksTLS(t *testing.T) {
	t.Parallel()
	id, encryptedPort := certstest.New(t).Issue("node"), freePort(t)
	m := startMember(t, append(id.ServerFlags(), "--tls-port", encryptedPort)...)
	m.Must(t, "CLUSTER", "SET-SENTINEL-NAME", name)
	m.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	if reply, err := ask(m.sentinel, "PING"); err == nil {
		t.Errorf("without TLS: %v", reply)
	}
	unknown := id.Client()
	unknown.Certificates, unknown.GetClientCertificate = nil, nil
	if reply, err := wire.NewConn(tls.Client(dialTCP(t, m.sentinel), unknown)).Do("PING"); err == nil {
		t.Errorf("without a certificate: %v", reply)
	}
	expect(t, wire.NewConn(tls.Client(dialTCP(t, m.sentinel), id.Client())), "SENTINEL GET-MASTER-ADDR-BY-NAME "+name, encryptedPort)
}

func dialTCP(t *testing.T, address string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	rig.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func newHost(t *testing.T) *netns.Host {
	t.Helper()
	rig.NeedNetwork(t)
	host, err := netns.NewHost()
	rig.Check(t, err)
	return host
}

func TestTheSentinelPortHasProtectedMode(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	m := prepareMember(t, proc.Options{Host: host.IP, Wrapper: host.Wrapper(), Args: []string{"--cluster-secret", "the-secret-of-the-cluster", "--sentinel-anonymous", "yes"}})
	rig.Check(t, m.Restart())
	if reply, _ := dial(t, m.sentinel).Receive(); !strings.HasPrefix(reply.Text, "DENIED") {
		t.Errorf("got %v", reply)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	for want, args := range map[string]func(port string) []string{
		"needs cluster-enabled":        func(string) []string { return []string{"--sentinel-port", freePort(t)} },
		"sentinel-port: cannot listen": func(port string) []string { return []string{"--cluster-enabled", "yes", "--sentinel-port", port} },
		"with no arguments":            func(string) []string { return []string{"--role-change-program", "/bin/echo hello"} },
	} {
		s := proc.Prepare(t, proc.Options{})
		if s.Args = args(strconv.Itoa(s.Port)); s.Restart() == nil || !strings.Contains(s.Log(), want) {
			t.Errorf("want %q in: %s", want, s.Log())
		}
	}
}
