package node_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// forward passes TCP connections on to a port, as a NAT does, and returns its own port.
func forward(t *testing.T, to string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	relay := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		_, _ = dst.Close(), src.Close()
	}
	relays.Go(func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			inner, err := net.Dial("tcp", "127.0.0.1:"+to)
			if err != nil {
				_ = outer.Close()
				continue
			}
			relays.Go(func() { relay(inner, outer) })
			relays.Go(func() { relay(outer, inner) })
			stop := t.Context().Done()
			relays.Go(func() { <-stop; _ = outer.Close() })
		}
	})
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// Nothing listens on the announced client port, so the replica can only have come by the bus.
func TestNodeIsReachedWhereItIsAnnounced(t *testing.T) {
	secret := []string{"--cluster-secret", "a secret of enough length"}
	a, r := startMember(t, secret...), startMember(t, secret...)
	play(t, map[string]*member{"a": a, "r": r}, strings.ReplaceAll(`
		a: CLUSTER ADDSLOTSRANGE 0 16383     -> OK
		r: CLUSTER MEET 127.0.0.1 @a %a      -> OK
		r: GET foo                           ~> MOVED 12182 127.0.0.1:@a
		a: CONFIG SET cluster-announce-ip 127.0.0.1 cluster-announce-port 1 cluster-announce-bus-port OUTER -> OK
		r: GET foo                           ~> MOVED 12182 127.0.0.1:1
		r: CLUSTER NODES                     ~> ...$a 127.0.0.1:1@OUTER master...
		r: CLUSTER REPLICATE $a              -> OK
		r: INFO replication                  ~> ...master_port:1...master_link_status:up...
		a: CLIENT LIST TYPE replica          ~> id=...flags=S...
		a: CONFIG SET cluster-announce-ip a.example -> OK
		r: CONFIG SET cluster-announce-ip r.example -> OK
		r: GET foo                           ~> MOVED 12182 a.example:1
		r: CLUSTER NODES                     ~> ...$a 127.0.0.1:1@OUTER,a.example master...
		r: CONFIG SET cluster-announce-ip 127.0.0.1 -> OK
		a: CONFIG SET cluster-announce-ip 127.0.0.1 -> OK
		a: CONFIG SET cluster-announce-ip 10.0.0.256 -> ERR ...nor a host name
		a: CONFIG SET cluster-announce-ip 0.0.0.0   -> ERR ...that others can dial...
		a: CONFIG SET cluster-announce-port 0 cluster-announce-bus-port 0 -> OK
		r: CLUSTER NODES                     ~> ...$a 127.0.0.1:@a@%a master...
		r: INFO replication                  ~> ...master_port:@a...master_link_status:up...`, "OUTER", forward(t, a.busPort)))
}

func TestClusterOverIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skipf("no IPv6 loopback: %v", err)
	}
	_ = listener.Close()
	both := []string{"--bind", "127.0.0.1 ::1"}
	play(t, map[string]*member{"a": startMember(t, both...), "r": startMember(t, both...)}, `
		a: CLUSTER ADDSLOTSRANGE 0 16383     -> OK
		r: CLUSTER MEET ::1 @a %a            -> OK
		r: GET foo                           ~> MOVED 12182 ::1:@a
		a: CLUSTER NODES                     ~> ...$r ::1:@r@%r master...
		r: CLUSTER REPLICATE $a              -> OK
		r: INFO replication                  ~> ...master_host:::1...master_link_status:up...
		a: CLUSTER SLOTS                     ~> [[0 16383 [::1 @a $a []] [::1 @r $r []]]]`)
}
