package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"shoal/internal/config"
)

// Add starts one more node, on the port after the highest, and joins it. It has
// the settings that the cluster was last started with, and then l.Settings. If
// an earlier Add was cut short, it finishes that one.
func (l *Local) Add(ctx context.Context, role Role) error {
	unlock, err := l.lock()
	if err != nil {
		return err
	}
	defer unlock()
	saved, seed, err := l.running(0)
	if err != nil {
		return err
	}
	port := cmp.Or(saved.Joining, slices.Max(saved.ports())+1)
	if len(l.Settings) > 0 {
		if saved.Own == nil {
			saved.Own = map[int][]string{}
		}
		saved.Own[port] = l.Settings
	}
	node := saved.node(l.Dir, port)
	if _, err := l.adopt(node.settings, saved.Guards); err != nil {
		return err
	}
	pid, err := node.pid()
	if err != nil {
		return err
	}
	if saved.Joining == 0 {
		if _, err := os.Stat(node.dir); err == nil {
			return fmt.Errorf("%s exists and is not part of the cluster: move it away", node.dir)
		}
		if len(saved.ports()) >= maxLocalNodes || port > highestPort {
			return fmt.Errorf("a local cluster has at most %d nodes, on ports up to %d", maxLocalNodes, highestPort)
		}
	}
	if pid == 0 {
		if err := node.checkPorts("stop what uses it"); err != nil {
			return err
		}
	}
	if l.say("run a node on port %d and add it", port); l.DryRun {
		return nil
	}
	if saved.Joining == 0 {
		saved.Joining, saved.Ports = port, append(saved.ports(), port)
	}
	if err := saved.write(l.Dir); err != nil {
		return err
	}
	if pid == 0 {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		if _, err := l.launch([]localNode{node}, fail); err != nil {
			return err
		}
		if err := l.awaitStart(ctx, node.address.String()); err != nil {
			return err
		}
	}
	if err := l.AddNode(ctx, node.address.String(), seed, role); err != nil {
		return err
	}
	l.sayDashboard(node)
	saved.Joining = 0
	if err := saved.write(l.Dir); err != nil {
		return err
	}
	if c, err := l.survey(ctx, seed); err == nil && c.IsShortOfReplicas() {
		l.Report.Say("A master has no replica yet, which status warns of. Add one with add-node --replica.")
	}
	return nil
}

// Remove takes the node on a port out of the cluster, stops it and deletes its
// files. Port 0 means the highest.
func (l *Local) Remove(ctx context.Context, port int, force bool) error {
	unlock, err := l.lock()
	if err != nil {
		return err
	}
	defer unlock()
	saved, _, err := l.running(0)
	if err != nil {
		return err
	}
	port = cmp.Or(port, slices.Max(saved.ports()))
	if !slices.Contains(saved.ports(), port) {
		return fmt.Errorf("the cluster in %s has no node on port %d", l.Dir, port)
	}
	_, seed, err := l.running(port)
	if err != nil {
		return err
	}
	if store, err := config.Load(saved.Settings, os.Environ()); err == nil { // or else SHOALCLI_AUTH must do
		l.logIn(store.Current())
	}
	node := localNodeAt(l.Dir, port)
	if err := node.checkNothingSetAside(); err != nil && !force {
		return err
	}
	c, _, err := l.open(ctx, seed)
	if err != nil {
		return err
	}
	if _, member := c.Find(node.address.String()); member != nil {
		if err := l.RemoveNode(ctx, member.ID, seed, force); err != nil {
			return err
		}
	}
	if l.say("stop the node and delete %s", node.dir); l.DryRun {
		return nil
	}
	if _, err := signalAll([]localNode{node}, syscall.SIGKILL); err != nil {
		return err
	}
	if err := os.RemoveAll(node.dir); err != nil {
		return err
	}
	saved.Ports = slices.DeleteFunc(saved.ports(), func(p int) bool { return p == port })
	if delete(saved.Own, port); saved.Joining == port {
		saved.Joining = 0
	}
	return saved.write(l.Dir)
}

// running returns the record of the cluster in Dir, and the address of a
// running member on another port than except.
func (l *Local) running(except int) (record, string, error) {
	saved, _, err := readRecord(l.Dir)
	if err != nil {
		return saved, "", err
	}
	if !saved.Formed {
		return saved, "", fmt.Errorf("there is no cluster in %s: start one first", l.Dir)
	}
	for _, port := range saved.members() {
		node := localNodeAt(l.Dir, port)
		if pid, err := node.pid(); err != nil || pid != 0 && port != except {
			return saved, node.address.String(), err
		}
	}
	if except != 0 {
		return saved, "", errors.New("no other node is running, so the data has nowhere to go")
	}
	return saved, "", fmt.Errorf("the cluster in %s is not running: start it first", l.Dir)
}
