package chaos

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
	"shoal/internal/topology"
)

const (
	// The cluster starts as three masters and three replicas, and may grow by spares.
	firstNodes, spares = 6, 3
	// glance is how long to wait for a node that may be frozen.
	glance = 300 * time.Millisecond
)

// The backlog and the files are small, so that full syncs and rewrites are common.
var settings = []string{
	"--cluster-node-timeout", strconv.FormatInt(nodeTimeout.Milliseconds(), 10), "--enable-debug-command", "yes",
	"--repl-backlog-size", "256kb", "--auto-aof-rewrite-min-size", "2mb",
}

// node is a host with a server, in the cluster or not. Between faults it runs.
type node struct {
	*rig.Node
	// seized is held by the fault that may touch the process, its files and its links.
	seized sync.Mutex
	// resizing is held while the node is added or removed, or while it must not be.
	resizing sync.Mutex
	// oldCopy is where an earlier state of its directory may be kept.
	oldCopy string
	// answered says that it answered the last survey.
	answered atomic.Bool
}

func (n *node) String() string { return n.Host }

// ask runs a command on a connection of its own. An error reply is an error.
func (n *node) ask(timeout time.Duration, args ...string) (wire.Reply, error) {
	conn, err := wire.DialWithin(n.Addr(), timeout)
	if err != nil {
		return wire.Reply{}, err
	}
	defer conn.Close()
	return conn.Call(args...)
}

func (n *node) topology(timeout time.Duration) (*topology.Topology, error) {
	reply, err := n.ask(timeout, "CLUSTER", "TOPOLOGY")
	if err != nil {
		return nil, err
	}
	var report topology.Report
	err = json.Unmarshal([]byte(reply.Text), &report)
	return report.Topology, err
}

// entry returns what a topology has at the node's address, or nil.
func (n *node) entry(t *topology.Topology) *topology.Node {
	for i := range t.Nodes {
		if t.Nodes[i].IP == n.Host {
			return &t.Nodes[i]
		}
	}
	return nil
}

// alive is for whoever has seized the node, and has not stopped it.
func (n *node) alive() error {
	if n.Running() {
		return nil
	}
	return fmt.Errorf("%s exited unasked (%w); its log ends:\n%s", n, cmp.Or(n.Wait(), errors.New("exit status 0")), tail(n.LatestLog()))
}

func tail(log string) string { return log[max(0, len(log)-2000):] }

type cluster struct {
	nodes     []*node
	addrs     []string
	followers *followers

	mu     sync.Mutex
	newest *topology.Topology
}

func startCluster(t *testing.T) *cluster {
	var prepared atomic.Int32
	formed, err := rig.Start(rig.Options{
		Masters: firstNodes / 2, Replicas: 1, Hosts: true, Args: settings,
		Prepare: func(s *proc.Server) error {
			if prepared.Add(1)%3 == 0 || *allCold {
				s.Args = slices.Concat(s.Args, proc.Cold)
			}
			return mountDisk(t, s)
		},
	})
	rig.Check(t, err)
	t.Cleanup(formed.Close)
	formed.MustAdd(t, spares)
	c := &cluster{addrs: formed.Addrs()}
	for _, n := range formed.Nodes {
		c.nodes = append(c.nodes, &node{Node: n, oldCopy: filepath.Join(t.TempDir(), "copy")})
	}
	c.newest, err = c.nodes[0].topology(patience)
	rig.Check(t, err)
	return c
}

// survey asks every node, and returns the newest topology that has been seen. It may be stale.
func (c *cluster) survey() *topology.Topology {
	var asking sync.WaitGroup
	for _, n := range c.nodes {
		asking.Go(func() {
			t, err := n.topology(glance)
			n.answered.Store(err == nil && c.learn(t))
		})
	}
	asking.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newest
}

// learn reports whether a topology is the cluster's, and not that of a lone node.
func (c *cluster) learn(t *topology.Topology) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ours := t.Cluster == c.newest.Cluster
	if ours && t.Version > c.newest.Version {
		c.newest = t
	}
	return ours
}

// where returns the nodes of a topology that pass a test.
func (c *cluster) where(t *topology.Topology, test func(*topology.Node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool {
		entry := n.entry(t)
		return entry == nil || !test(entry)
	})
}

func (c *cluster) joined(t *topology.Topology) []*node {
	return c.where(t, func(*topology.Node) bool { return true })
}

func (c *cluster) masters(t *topology.Topology) []*node {
	return c.where(t, func(n *topology.Node) bool { return t.IsMaster(n.ID) })
}

// shardOf returns the nodes of a joined node's shard, with that node.
func (c *cluster) shardOf(t *topology.Topology, n *node) []*node {
	shard := n.entry(t).Shard
	return c.where(t, func(other *topology.Node) bool { return other.Shard == shard })
}

func without(nodes []*node, excluded ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return slices.Contains(excluded, n) })
}

// describe prints the shards, with the names that the logs use.
func (c *cluster) describe() string {
	var text strings.Builder
	t := c.survey()
	for _, shard := range t.Shards {
		fmt.Fprintf(&text, "  %d slots, epoch %d:", shard.Slots.Len(), shard.Epoch)
		for _, n := range append([]*topology.Node{t.Node(shard.Master)}, t.Replicas(&shard)...) {
			fmt.Fprintf(&text, " %s (%.8s, in sync: %t)", n.IP, n.ID, inSync(t, n))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func inSync(t *topology.Topology, n *topology.Node) bool {
	return t.Shard(n.Shard).IsInSync(topology.Member{ID: n.ID, Incarnation: n.Incarnation})
}

// crashes finds the panics too that a kill has covered up.
func (c *cluster) crashes() (all error) {
	for _, n := range c.nodes {
		if err := proc.Crash(n.Log()); err != nil {
			all = errors.Join(all, fmt.Errorf("%s %w", n, err))
		}
	}
	for _, log := range c.followers.logs() {
		all = errors.Join(all, proc.Crash(log))
	}
	return all
}

// keepEvidence ends the nodes, and writes the timeline and the logs to a directory that outlasts the test.
func (c *cluster) keepEvidence(t *testing.T, timeline string) string {
	dir, err := os.MkdirTemp("", "shoal-chaos-")
	rig.Check(t, err)
	files := c.followers.logs()
	files["timeline"] = timeline
	for _, n := range c.nodes {
		_ = n.Signal(syscall.SIGQUIT) // which puts its goroutines in the log, unless it has ended
	}
	for _, n := range c.nodes {
		select {
		case <-n.Exited():
		case <-time.After(proc.Patience):
		}
		files[n.Host+".log"] = n.Log()
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	return dir
}
