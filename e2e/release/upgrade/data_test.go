package upgrade_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// samplePrefix starts the name of every key that writeSample makes.
const samplePrefix = "sample:"

// writeSample gives a server a small and a large value of every type in one hash
// tag, and a script and a function named after the part.
func writeSample(t *testing.T, s *proc.Server, tag, part string) {
	t.Helper()
	commands := [][]string{
		{"SCRIPT", "LOAD", "return '" + part + "'"},
		{"FUNCTION", "LOAD", "REPLACE", "#!lua name=" + part + "\nredis.register_function('" + part + "', function() return 1 end)"},
	}
	for _, size := range []int{2, 200} {
		key := func(kind string) string { return fmt.Sprintf("%s{%s}%s:%s:%d", samplePrefix, tag, part, kind, size) }
		commands = append(commands,
			[]string{"SET", key("string"), strings.Repeat("\x00\r\n\xff#", size*size), "PXAT", "32503680000000"},
			[]string{"XGROUP", "CREATE", key("stream"), "group", "0", "MKSTREAM"})
		for i := range size {
			item := fmt.Sprintf("%040d", i)
			commands = append(commands, [][]string{
				{"HSET", key("hash"), item, "v"},
				{"RPUSH", key("list"), item},
				{"SADD", key("set"), item},
				{"ZADD", key("zset"), fmt.Sprint(float64(i) / 7), item},
				{"PFADD", key("hyperloglog"), item},
				{"XADD", key("stream"), fmt.Sprintf("%d-1", i+1), "field", item},
				{"BF.ADD", key("bloom"), item},
				{"CF.ADD", key("cuckoo"), item},
			}...)
		}
		commands = append(commands, []string{"XREADGROUP", "GROUP", "group", "reader", "COUNT", "1", "STREAMS", key("stream"), ">"})
	}
	replies, err := s.Connect(t).Pipeline(commands)
	rig.Check(t, err)
	for _, reply := range replies {
		rig.Check(t, reply.Err())
	}
}

// sampleOf returns the digest and the expiry of each of the sample's keys on a server.
func sampleOf(t *testing.T, s *proc.Server) map[string]string {
	t.Helper()
	sample := map[string]string{}
	for _, key := range s.Must(t, "KEYS", samplePrefix+"*").Strings() {
		sample[key] = s.Must(t, "DEBUG", "DIGEST-VALUE", key).String() + s.Must(t, "PEXPIRETIME", key).String()
	}
	return sample
}

func fillCluster(t *testing.T, c *rig.Cluster) {
	t.Helper()
	for _, tag := range rig.Tags {
		master, _ := c.MustShard(t, tag)
		writeSample(t, master.Server, tag, "first")
	}
}

func sampleOfCluster(t *testing.T, c *rig.Cluster) map[string]string {
	t.Helper()
	sample, view := map[string]string{}, c.Nodes[0].MustView(t)
	for _, n := range c.Nodes {
		if view[n.ID].Has("master") {
			maps.Copy(sample, sampleOf(t, n.Server))
		}
	}
	return sample
}

func wantSample(t *testing.T, want, got map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Fatalf("the sample of %d keys differs (-want +got):\n%s", len(want), diff)
	}
}

// awaitEqualCopies waits until every replica has its master's data.
func awaitEqualCopies(t *testing.T, c *rig.Cluster) {
	t.Helper()
	view := c.Nodes[0].MustView(t)
	for _, master := range c.Nodes {
		for _, replica := range c.Nodes {
			if view[replica.ID].Master != master.ID {
				continue
			}
			proc.Eventually(t, replica.String()+" has its master's data", func() error {
				if got, want := replica.Must(t, "DEBUG", "DIGEST").Text, master.Must(t, "DEBUG", "DIGEST").Text; got != want {
					return fmt.Errorf("its digest is %s, not %s", got, want)
				}
				return nil
			})
		}
	}
}
