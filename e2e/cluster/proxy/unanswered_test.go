package proxy_test

import (
	"net"
	"strings"
	"testing"

	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func TestAClientThatHalfClosesLosesNoElement(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, rig.Run(t, rig.Options{}))
	sendLast := func(lines ...string) session {
		socket, err := net.Dial("tcp", proxy.Addr())
		rig.Check(t, err)
		t.Cleanup(func() { socket.Close() })
		s := session{wire.NewConn(socket), t}
		s.pipe(lines...)
		rig.Check(t, socket.(*net.TCPConn).CloseWrite())
		return s
	}
	other := connect(t, proxy)
	for _, element := range []string{"x", strings.Repeat("x", 4<<20)} {
		for _, pop := range []string{"BLPOP b 0", "BLPOP a b 0"} {
			proxy.Must(t, "RPUSH", "b", element)
			s := sendLast(pop, "PING")
			// Across shards, a command that meets a lock is given up like one that finds nothing.
			if reply, err := s.Receive(); err != nil && pop != "BLPOP b 0" {
				other.expect("LLEN b", ":1", "DEL b", ":1")
				continue
			} else if err != nil || reply.Elems[1].Text != element {
				t.Fatalf("%s: got %.100s and %v", pop, reply, err)
			}
			s.hear("+PONG")
			s.hearClose()
			other.expect("LLEN b", ":0")
		}
	}

	for _, wait := range []string{"BLPOP b 0", "BLPOP a b 0", "XREAD BLOCK 0 STREAMS c $"} {
		s := sendLast("PING", wait, "SET late 1")
		s.hear("+PONG")
		s.hearClose()
	}
	other.expect("RPUSH b x", ":1", "BLPOP b 0", `*["b" "x"]`, "EXISTS late", ":0")
}

func TestAStoppingProxyLosesNoElement(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Args: []string{"--cluster-node-timeout", "60000"}})
	proxy, master := startProxy(t, c), c.Nodes[0]
	s, idle := connect(t, proxy), connect(t, proxy)
	s.expect("RPUSH a x y", ":2", "BLPOP a 0", `*["a" "x"]`)
	idle.expect("PING", "+PONG")
	rig.Check(t, master.Freeze())
	s.pipe("PING", "BLPOP a 0")
	s.hear("+PONG")
	ended := make(chan error, 1)
	go func() { ended <- proxy.Terminate() }()
	idle.hearClose()
	rig.Check(t, master.Thaw())
	s.hear(`*["a" "y"]`)
	s.hearClose()
	rig.Check(t, <-ended)
}

func TestAMessageFollowsTheExecThatSubscribed(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Args: []string{"--cluster-node-timeout", "60000"}})
	proxy := startProxy(t, c, "--request-timeout", "1m")
	slow, _ := c.MustShard(t, "a")
	s, witness, publisher := connect(t, proxy), connect(t, proxy), connect(t, proxy)
	witness.expect("SUBSCRIBE news", `*["subscribe" "news" :1]`)
	s.expect("MULTI", "+OK", "SUBSCRIBE news", "+QUEUED", "INFO", "+QUEUED")
	rig.Check(t, slow.Freeze())
	s.send("EXEC")
	publisher.eventually("PUBSUB NUMSUB news", `*["news" :2]`)
	publisher.expect("PUBLISH news 1", ":2")
	witness.hear(`*["message" "news" "1"]`)
	rig.Check(t, slow.Thaw())
	s.hear(`*[*["subscribe" "news" :1] ...`)
	s.hear(`*["message" "news" "1"]`)
}
