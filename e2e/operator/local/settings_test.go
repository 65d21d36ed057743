package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/wire"
)

func (c *cluster) expectReplies(node int, want string, requests ...string) {
	c.t.Helper()
	conn, err := wire.Dial(c.addr(node))
	if err != nil {
		c.t.Fatal(err)
	}
	defer conn.Close()
	var got string
	for _, request := range requests {
		reply, _ := conn.Do(strings.Fields(request)...)
		got += reply.String()
	}
	if !strings.HasPrefix(got, want) {
		c.t.Errorf("%q on node %d gave %s, want %s", requests, node, got, want)
	}
}

func TestAPasswordGoesOnlyWhenItIsDroppedByName(t *testing.T) {
	t.Setenv("SHOALCLI_AUTH", "")
	t.Setenv("REDISCLI_AUTH", "")
	c := prepareLocal(t, 3)
	start := func(settings string) []string { return strings.Fields("--detach --masters 1 --replicas 0 " + settings) }
	c.must(start("-- --requirepass x")...)
	c.must("add-node", "--replica", "--", "--maxclients", "77")
	if info, err := os.Stat(filepath.Join(c.dir, "local.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("local.json: %+v, %v", info, err)
	}
	c.must("stop")
	c.mustFail("last ran with requirepass", start("-- --appendonly no")...)
	c.must(start("")...)
	c.expectReplies(0, "-NOAUTH", "PING")
	c.expectReplies(1, `+OK*["maxclients" "77"]`, "AUTH x", "CONFIG GET maxclients")
	c.must("add-node", "--replica") // either of the first two may be the master now
	c.must("remove-node")
	c.must("stop")

	t.Setenv("SHOAL_REQUIREPASS", "y")
	c.must(start("-- --appendonly yes")...)
	t.Setenv("SHOALCLI_AUTH", "wrong")
	c.mustFail("put the nodes' password in SHOALCLI_AUTH", start("")...)
	c.must("stop")
	t.Setenv("SHOAL_REQUIREPASS", "")
	t.Setenv("SHOALCLI_AUTH", "")
	c.mustFail("last ran with requirepass", start("")...)
	c.must(start("-- --requirepass=")...)
	c.expectReplies(0, "+PONG", "PING")
}
