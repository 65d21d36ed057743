package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"shoal/e2e/internal/proc"
	"shoal/internal/topology"
)

// restoreOldCopy replaces a node's directory by an older copy, while its shard, or
// at times the whole cluster, is down. Nothing may be lost, since another member
// has the data, and is back well within ten node timeouts.
func restoreOldCopy(f *fault) error {
	n := f.pick(append(f.joined(f.view), f.masters(f.view)...))
	shard := f.shardOf(f.view, n)
	if len(shard) == 1 || slices.ContainsFunc(shard, func(n *node) bool { return !f.try(&n.resizing) }) {
		return errNoEffect
	}
	seized := shard
	if f.oneIn(3) {
		seized = f.nodes
	}
	if err := f.seize(seized...); err != nil {
		return err
	}
	if _, err := os.Stat(n.oldCopy); err != nil || f.oneIn(2) {
		f.note("copying %s", n)
		if err := n.copyTo(n.oldCopy); err != nil {
			return err
		}
		f.last()
	}
	down := shard
	if f.oneIn(4) {
		down = []*node{n}
	}
	f.note("killing %v", down)
	if err := kill(down...); err != nil {
		return err
	}
	if !f.canSpareData(n, shard) {
		return cmp.Or(f.restart(down...), errNoEffect)
	}
	if len(seized) > len(shard) {
		if err := kill(without(seized, down...)...); err != nil {
			return err
		}
		down = seized
	}
	f.note("restoring %s", n)
	if err := errors.Join(replace(n.Dir, n.oldCopy), f.restart(down...)); err != nil {
		return err
	}
	// Until the copy has caught up, the next one could take the last of the data.
	return proc.Poll(patience, func() error { return inStep(shard) })
}

// canSpareData reports whether one of a dead node's peers has all that it acknowledged.
// A commit shows the in-sync set as it is now, and puts raft's log on a majority without the node.
func (f *fault) canSpareData(dead *node, peers []*node) bool {
	for _, n := range without(f.joined(f.view), peers...) {
		if _, err := n.ask(nodeTimeout, "CLUSTER", "BUMPEPOCH"); err != nil {
			continue
		}
		if t, err := n.topology(nodeTimeout); err == nil && f.learn(t) {
			own := dead.entry(t)
			holders := f.where(t, func(other *topology.Node) bool {
				return own != nil && other != own && other.Shard == own.Shard && inSync(t, other)
			})
			return len(without(holders, peers...)) < len(holders)
		}
	}
	return false
}

// inStep returns nil once each node leads, or is a replica in an in-sync set. Several
// may lead, since a spare replica can move to another shard.
func inStep(nodes []*node) error {
	for _, n := range nodes {
		reply, err := n.ask(patience, "INFO", "replication")
		if err != nil {
			return err
		}
		if reply.Info()["master_link_status"] == "up" {
			continue
		}
		if _, err := n.ask(patience, "WAIT", "0", "0"); err != nil { // only a master that leads takes it
			return fmt.Errorf("%s neither follows a master nor leads: %w", n, err)
		}
	}
	return nil
}

// copyTo copies the directory of a running node at one moment, as a snapshot of its volume would.
func (n *node) copyTo(dir string) error {
	if err := n.Freeze(); err != nil {
		return err
	}
	return errors.Join(replace(dir, n.Dir), n.Thaw())
}

// replace gives a directory the content of another.
func replace(dir, by string) error {
	if err := errors.Join(os.MkdirAll(dir, 0o700), empty(dir)); err != nil {
		return err
	}
	return run("cp", "-a", by+"/.", dir)
}

func run(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
