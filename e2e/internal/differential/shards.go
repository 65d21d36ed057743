package differential

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/slots"
)

// shards is a proxy in front of three shards. It takes seconds to start, so runs take turns with it.
var shards struct {
	sync.Mutex
	proxy *proc.Server
	nodes []*proc.Server
}

// Main is the TestMain of a package that has differential tests.
func Main(m *testing.M) {
	code := m.Run()
	stopShards()
	os.Exit(code)
}

func startShards() error {
	prepared := 0
	coldSecond := func(s *proc.Server) error {
		prepared++
		s.Args = slices.Concat(s.Args, coldIf(prepared == 2))
		return nil
	}
	c, err := rig.Start(rig.Options{Args: append([]string{"--save", "", "--cluster-databases", "16", "--enable-debug-command", "yes"}, rig.Steady...), Prepare: coldSecond})
	if err != nil {
		return err
	}
	for _, n := range c.Nodes {
		shards.nodes = append(shards.nodes, n.Server)
	}
	if shards.proxy, err = proc.Start(proc.Options{Seeds: c.Addrs()}); err != nil {
		stopShards()
	}
	return err
}

func stopShards() {
	for _, server := range append(shards.nodes, shards.proxy) {
		if server != nil {
			server.Close()
		}
	}
	shards.proxy, shards.nodes = nil, nil
}

// takeShards returns the proxy and its nodes, empty and with some settings, until the test ends.
func takeShards(t *testing.T, config Config) (proxy *proc.Server, nodes []*proc.Server) {
	t.Helper()
	shards.Lock()
	t.Cleanup(shards.Unlock)
	if shards.proxy == nil {
		rig.Check(t, startShards())
	}
	proxy, nodes = shards.proxy, shards.nodes
	before := nodes[0].Must(t, "CONFIG", "GET", "*").Strings()
	t.Cleanup(func() {
		for _, server := range append(slices.Clone(nodes), proxy) {
			if err := proc.Crash(server.Log()); err != nil {
				t.Errorf("%s %v", server, err)
			}
		}
		if t.Failed() {
			stopShards()
			return
		}
		restoreSettings(t, nodes, before)
		for _, command := range []string{"FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH"} {
			proxy.Must(t, strings.Fields(command)...)
		}
	})
	for name, value := range config {
		if !slices.Equal(nodes[0].Must(t, "CONFIG", "GET", name).Strings(), []string{name, value}) {
			setOnAll(t, nodes, name, value)
		}
	}
	return proxy, nodes
}

func setOnAll(t *testing.T, nodes []*proc.Server, name, value string) {
	t.Helper()
	for _, node := range nodes {
		node.Must(t, "CONFIG", "SET", name, value)
	}
}

func restoreSettings(t *testing.T, nodes []*proc.Server, before []string) {
	t.Helper()
	now := map[string]string{}
	for pair := range slices.Chunk(nodes[0].Must(t, "CONFIG", "GET", "*").Strings(), 2) {
		now[pair[0]] = pair[1]
	}
	for pair := range slices.Chunk(before, 2) {
		if now[pair[0]] != pair[1] {
			setOnAll(t, nodes, pair[0], pair[1])
		}
	}
}

// AcrossShards reports whether Shoal is a proxy in front of several shards.
func (s *Session) AcrossShards() bool { return len(s.nodes) > 1 }

// ShardOf returns the number of the shard that has a key.
func (s *Session) ShardOf(key string) int {
	return int(slots.Of([]byte(key))) * len(s.nodes) / slots.Count
}

// readShoal returns what all the nodes hold.
func (s *Session) readShoal() data {
	all := data{}
	for _, node := range s.nodes {
		for key, e := range s.read(node) {
			if _, twice := all[key]; twice {
				s.check(fmt.Errorf("two shards have %q", key))
			}
			all[key] = e
		}
	}
	return all
}
