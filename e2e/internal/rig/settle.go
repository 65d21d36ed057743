package rig

import (
	"errors"
	"fmt"

	"shoal/e2e/internal/proc"
)

// Settle waits until the running nodes agree on the topology, know each other at
// their present addresses and report cluster_state:ok, every master with slots
// is running, and every running replica is in sync. No node may be frozen.
func (c *Cluster) Settle() error { return proc.Poll(proc.Patience, c.checkSettled) }

// Recover is Settle without the agreement, which a slot that is moving key by key rules out.
func (c *Cluster) Recover() error {
	return proc.Poll(proc.Patience, func() error {
		for _, n := range c.Nodes {
			if _, err := c.healthyView(n); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) checkSettled() error {
	var agreed string
	for _, n := range c.Nodes {
		if !n.Running() {
			continue
		}
		view, err := c.healthyView(n)
		if err != nil {
			return err
		}
		if agreed != "" && agreed != view.String() {
			return fmt.Errorf("%s sees\n%sand another node sees\n%s", n, view, agreed)
		}
		agreed = view.String()
	}
	return nil
}

func (c *Cluster) healthyView(n *Node) (View, error) {
	view, err := n.View()
	if err == nil {
		err = errors.Join(c.checkView(view), n.checkServing())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; it sees\n%s", n, err, view)
	}
	return view, nil
}

func (c *Cluster) checkView(view View) error {
	if len(view) != len(c.Nodes) {
		return fmt.Errorf("it knows %d of %d nodes", len(view), len(c.Nodes))
	}
	for _, n := range c.Nodes {
		switch e := view[n.ID]; {
		case !n.Running() && len(e.Slots) > 0:
			return fmt.Errorf("%s is down and owns slots", n)
		case n.Running() && (e.Addr != n.Addr() || e.Has("fail") || e.Has("fail?") || e.Has("handshake")):
			return fmt.Errorf("it has %s at %q with flags %v", n, e.Addr, e.Flags)
		}
	}
	return nil
}

func (n *Node) checkServing() error {
	if err := n.Expect("cluster_state", "ok", "CLUSTER", "INFO"); err != nil {
		return err
	}
	view, err := n.View()
	if err != nil {
		return err
	}
	if view[n.ID].Master == "" {
		return n.Expect("role", "master", "INFO", "replication")
	}
	reply, err := n.Call("INFO", "replication")
	if err != nil {
		return err
	}
	info := reply.Info()
	following := info["master_host"] + ":" + info["master_port"]
	if link := info["master_link_status"]; link != "up" || following != view[view[n.ID].Master].Addr {
		return fmt.Errorf("its link to %s is %q", following, link)
	}
	return nil
}

// Expect checks one field in the reply to INFO or CLUSTER INFO.
func (n *Node) Expect(field, want string, command ...string) error {
	reply, err := n.Call(command...)
	if err != nil {
		return err
	}
	if got := reply.Info()[field]; got != want {
		return fmt.Errorf("%s is %q, want %q", field, got, want)
	}
	return nil
}

// Shard returns the master of a key and its replicas, as the first running node
// sees them.
func (c *Cluster) Shard(key string) (master *Node, replicas []*Node, err error) {
	view, err := c.witness().View()
	if err != nil {
		return nil, nil, err
	}
	owner := view.Owner(key)
	for _, n := range c.Nodes {
		if view[n.ID].Master == owner {
			replicas = append(replicas, n)
		}
	}
	master, err = c.byID(owner)
	return master, replicas, err
}

// Leader returns the raft leader of a Shoal cluster.
func (c *Cluster) Leader() (leader *Node, err error) {
	err = proc.Poll(proc.Patience, func() error {
		reply, err := c.witness().Call("CLUSTER", "INFO")
		if err == nil {
			leader, err = c.byID(reply.Info()["cluster_leader"])
		}
		return err
	})
	return leader, err
}

// Promote makes a node the master of its shard, by a handover if it is a replica.
func (c *Cluster) Promote(n *Node) error {
	isMaster := func() error { return n.Expect("role", "master", "INFO", "replication") }
	if isMaster() == nil {
		return nil
	}
	if _, err := n.Call("CLUSTER", "FAILOVER"); err != nil {
		return err
	}
	if err := proc.Poll(proc.Patience, isMaster); err != nil {
		return fmt.Errorf("%s: %w", n, err)
	}
	return c.Settle()
}

// TagOf returns the one of Tags whose shard holds the node.
func (c *Cluster) TagOf(n *Node) (string, error) {
	view, err := n.View()
	if err != nil {
		return "", err
	}
	for _, tag := range Tags {
		if owner := view.Owner(tag); owner == n.ID || owner == view[n.ID].Master {
			return tag, nil
		}
	}
	return "", fmt.Errorf("%s serves none of the tags", n)
}

func (c *Cluster) witness() *Node {
	for _, n := range c.Nodes {
		if n.Running() {
			return n
		}
	}
	return c.Nodes[0]
}
