package gossip

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
)

func echo(_ context.Context, from Peer, conn net.Conn) {
	_, _ = io.WriteString(conn, from.ID)
	_, _ = io.CopyN(conn, conn, 5)
}

func TestAPipeCarriesBytesBothWays(t *testing.T) {
	a := start(t, "a")
	a.HandlePipe("echo", echo)
	conn, err := start(t, "b", knowing(a.Self())).DialPipe(t.Context(), "a", "echo")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	if got, err := io.ReadAll(conn); string(got) != "bhello" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestAPipeIsRefused(t *testing.T) {
	a := start(t, "a", func(c *Config) { c.Admit = func(id string) bool { return id != "forgotten" } })
	a.HandlePipe("echo", echo)
	for _, c := range []struct{ id, cluster, pipe string }{
		{"b", "one", "unknown"}, {"forgotten", "one", "echo"}, {"c", "two", "echo"},
	} {
		dialler := start(t, c.id, knowing(a.Self()), func(cfg *Config) { cfg.Self.Cluster = c.cluster })
		if _, err := dialler.DialPipe(t.Context(), "a", c.pipe); !errors.Is(err, errRejected) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
