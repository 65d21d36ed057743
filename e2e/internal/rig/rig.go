// Package rig forms clusters of real processes for tests and benchmarks, with
// the commands that an operator would send, and reads back what the nodes
// believe. It imports proc, wire, netns, certstest and slots.
package rig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	"shoal/slots"
)

// Options describes a cluster.
type Options struct {
	Program proc.Program
	// Executable, if set, is another build of the program, such as an earlier release.
	Executable string
	// Masters is 3 unless set.
	Masters int
	// Replicas is the number for each master.
	Replicas int
	// Args are settings for every node.
	Args []string
	// Brisk gives the nodes of a test the default node timeout in place of Steady. It is for
	// a test that waits the timeout out, and so must bear a failover that it has not caused.
	Brisk bool
	// Wrapper is a command that execs each server.
	Wrapper []string
	// Hosts puts each node in a network namespace, so that it can be cut off.
	// The program must have called netns.Enter.
	Hosts bool
	// Secured gives the nodes of a test TLS, a user and a secret.
	Secured bool
	// HTTP turns on each node's HTTP port, which is at its HTTPAddr.
	HTTP bool
	// Prepare, if set, is called before each node's first start.
	Prepare func(*proc.Server) error
}

// Node is a server in cluster mode.
type Node struct {
	*proc.Server
	ID string
	// Net is set if Options.Hosts is.
	Net *netns.Host
}

// Cluster is a set of nodes.
type Cluster struct {
	// Nodes starts with the first masters, in the order of their slots.
	Nodes []*Node

	options   Options
	newServer func(proc.Options) (*proc.Server, error)
}

// Start forms a cluster and waits until it has settled. The caller must Close it.
func Start(options Options) (*Cluster, error) {
	c := &Cluster{options: options, newServer: proc.New}
	if err := c.form(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close kills the nodes.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Close()
	}
}

// Add starts nodes and lists them in Nodes. It does not introduce them.
func (c *Cluster) Add(count int) ([]*Node, error) {
	first := len(c.Nodes)
	for range count {
		if err := c.launch(); err != nil {
			return nil, err
		}
	}
	added := slices.Clone(c.Nodes[first:])
	for _, n := range added {
		if err := n.WaitReady(); err != nil {
			return nil, err
		}
		id, err := n.Call("CLUSTER", "MYID")
		if err != nil {
			return nil, err
		}
		n.ID = id.Text
	}
	return added, nil
}

func (c *Cluster) launch() (err error) {
	n := &Node{}
	options := proc.Options{
		Program:    c.options.Program,
		Executable: c.options.Executable,
		Wrapper:    c.options.Wrapper,
		Args:       []string{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--protected-mode", "no"},
	}
	if cmp.Or(options.Program, proc.Shoal) != proc.Shoal {
		options.Args = append(options.Args, "--repl-diskless-sync-delay", "0")
	}
	options.Args = append(options.Args, c.options.Args...)
	if c.options.Hosts {
		if n.Net, err = netns.NewHost(); err != nil {
			return err
		}
		options.Host, options.Wrapper = n.Net.IP, append(n.Net.Wrapper(), options.Wrapper...)
	}
	if n.Server, err = c.newServer(options); err != nil {
		return err
	}
	if c.options.HTTP {
		n.EnableHTTP()
	}
	c.Nodes = append(c.Nodes, n)
	if c.options.Prepare != nil {
		if err := c.options.Prepare(n.Server); err != nil {
			return err
		}
	}
	return n.Launch()
}

func (c *Cluster) form() error {
	masters := cmp.Or(c.options.Masters, 3)
	if _, err := c.Add(masters * (1 + c.options.Replicas)); err != nil {
		return err
	}
	for i, n := range c.Nodes[:masters] {
		first, end := i*slots.Count/masters, (i+1)*slots.Count/masters
		if _, err := n.Call("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(end-1)); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes[1:] {
		if err := n.Meet(c.Nodes[0]); err != nil {
			return err
		}
	}
	if err := c.Settle(); err != nil {
		return err
	}
	for i, n := range c.Nodes[masters:] {
		if _, err := n.Call("CLUSTER", "REPLICATE", c.Nodes[i%masters].ID); err != nil {
			return err
		}
	}
	if err := c.awaitVoters(); err != nil {
		return err
	}
	return c.Settle()
}

// Meet introduces another node to this one.
func (n *Node) Meet(other *Node) error {
	_, err := n.Call("CLUSTER", "MEET", other.Host, strconv.Itoa(other.Port))
	return err
}

// Remove takes a node out of Nodes, and leaves it running.
func (c *Cluster) Remove(n *Node) { c.Nodes = c.Without(n) }

// Without returns the nodes other than those named.
func (c *Cluster) Without(excluded ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(excluded, n) })
}

// Addrs returns the nodes' client addresses.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr())
	}
	return addrs
}

// RestartAll starts every node again, at the same time.
func (c *Cluster) RestartAll() error {
	var group errgroup.Group
	for _, n := range c.Nodes {
		group.Go(n.Restart)
	}
	return group.Wait()
}

// Partition cuts the named nodes off from the others. Clients still reach all.
func (c *Cluster) Partition(side ...*Node) (err error) {
	for _, n := range side {
		err = errors.Join(err, n.Net.Isolate(HostsOf(c.Without(side...))...))
	}
	return err
}

// Heal restores every link.
func (c *Cluster) Heal() (err error) {
	for _, n := range c.Nodes {
		err = errors.Join(err, n.Net.Isolate())
	}
	return err
}

// HostsOf returns the nodes' network namespaces.
func HostsOf(nodes []*Node) []*netns.Host {
	var hosts []*netns.Host
	for _, n := range nodes {
		hosts = append(hosts, n.Net)
	}
	return hosts
}

func (c *Cluster) byID(id string) (*Node, error) {
	for _, n := range c.Nodes {
		if n.ID == id {
			return n, nil
		}
	}
	return nil, fmt.Errorf("no node has the id %q", id)
}
