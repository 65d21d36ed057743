package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Local is a cluster of processes on this machine, with a directory for each
// node under Dir.
type Local struct {
	Operator
	Shape
	Dir string
	// Server is the command that runs a node, and Settings its arguments. Without
	// any, a start uses those that the cluster has kept.
	Server, Settings []string
	Offsets
}

// Start starts each node that is not running, forms the cluster if it is new,
// and returns once writes succeed. The nodes outlive this process.
func (l *Local) Start(ctx context.Context) error {
	_, err := l.start(ctx)
	return err
}

// Run is Start, but it then waits for ctx to end and stops the nodes. A node
// that dies stays dead, so that a failover can be tried out.
func (l *Local) Run(ctx context.Context) error {
	c, err := l.start(ctx)
	if err != nil {
		return err
	}
	if len(c.nodes) == 0 {
		return fmt.Errorf("the cluster in %s was already running, and is left so", l.Dir)
	}
	l.Report.Say("Press Ctrl-C to stop it.")
	for running := len(c.nodes); running > 0; running-- {
		select {
		case <-ctx.Done():
			return l.Stop()
		case report := <-c.ended:
			l.Report.Say("%v", report)
		}
	}
	return nil
}

// children are the nodes that this process started.
type children struct {
	nodes []localNode
	ended chan error // gets one report for each, and has room for all
}

func (l *Local) start(ctx context.Context) (*children, error) {
	unlock, err := l.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	saved, stopped, err := l.prepare()
	if err != nil {
		return nil, err
	}
	ctx, cancel := l.bounded(ctx)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	c, err := l.launch(stopped, fail)
	if err != nil {
		return nil, err
	}
	if err := l.assemble(ctx, saved); err != nil {
		return nil, c.abandon(err)
	}
	node := saved.node(l.Dir, saved.ports()[0])
	first := node.address
	l.Report.Say("The cluster takes writes on ports %s. Each node has its data, log and pid in %s.",
		spellPorts(saved.ports()), filepath.Join(l.Dir, "PORT"))
	l.sayProxy(node)
	if l.Dialer.TLS != nil {
		l.Report.Say("Point any cluster client at %s, over TLS.", first)
	} else {
		l.Report.Say("Point any cluster client at %s, or run: redis-cli -c -p %d", first, first.Port())
	}
	l.sayDashboard(node)
	return c, nil
}

func (l *Local) sayProxy(node localNode) {
	switch {
	case node.proxyPort == 0:
	case l.Dialer.TLS != nil:
		l.Report.Say("Any client can use it as one server at %s:%d, over TLS.", node.address.Addr(), node.proxyPort)
	default:
		l.Report.Say("Any client can use it as one server at %s:%d. Try: redis-cli -p %[2]d", node.address.Addr(), node.proxyPort)
	}
}

func (l *Local) sayDashboard(node localNode) {
	scheme := "http"
	if l.Dialer.TLS != nil {
		scheme = "https"
	}
	if node.httpPort != 0 {
		l.Report.Say("The dashboard is at %s://%s:%d/, and that node's metrics at /metrics.", scheme, node.address.Addr(), node.httpPort)
	}
}

// spellPorts writes rising ports as in "7000 to 7002, 7005".
func spellPorts(ports []int) string {
	var runs []string
	for len(ports) > 0 {
		n := 1
		for n < len(ports) && ports[n] == ports[0]+n {
			n++
		}
		run := strconv.Itoa(ports[0])
		if n > 1 {
			run += " to " + strconv.Itoa(ports[n-1])
		}
		runs, ports = append(runs, run), ports[n:]
	}
	return strings.Join(runs, ", ")
}

// launch starts nodes, and tells fail of each that ends.
func (l *Local) launch(nodes []localNode, fail context.CancelCauseFunc) (*children, error) {
	c := &children{ended: make(chan error, len(nodes))}
	for _, node := range nodes {
		cmd, err := node.start(l.Server, l.Dialer.TLS != nil)
		if err != nil {
			return nil, c.abandon(err)
		}
		c.nodes = append(c.nodes, node)
		go func() {
			_ = cmd.Wait() // the state says more than the error
			report := node.ended(cmd.ProcessState)
			fail(report)
			c.ended <- report
		}()
	}
	return c, nil
}

func (c *children) abandon(cause error) error {
	_, err := signalAll(c.nodes, syscall.SIGTERM)
	return errors.Join(cause, err)
}

// prepare makes every check that needs no process, and lists the nodes to start.
func (l *Local) prepare() (saved record, stopped []localNode, err error) {
	if err := l.validate(); err != nil {
		return saved, nil, err
	}
	if err := l.Offsets.check(); err != nil {
		return saved, nil, err
	}
	saved, found, err := readRecord(l.Dir)
	if err != nil {
		return saved, nil, err
	}
	if found && saved.Shape != l.Shape {
		return saved, nil, fmt.Errorf("%s holds a cluster of --masters %d --replicas %d --port %d: give those, clean it, or choose another --dir",
			l.Dir, saved.Masters, saved.Replicas, saved.Port)
	}
	saved.Version, saved.Shape = recordVersion, l.Shape
	next := saved
	if next.Offsets = l.Offsets; len(l.Settings) > 0 {
		next.Settings = l.Settings
	}
	// Until the cluster is formed there is nothing to guard, and a mistake must be easy to take back.
	if !saved.Formed {
		saved.Guards = nil
	}
	if next.Guards, err = l.adopt(next.Settings, saved.Guards); err != nil {
		return saved, nil, err
	}
	for _, port := range saved.ports() {
		node := next.node(l.Dir, port)
		if _, err := os.Stat(node.dir); err == nil && !found {
			return saved, nil, fmt.Errorf("%s exists and is not part of a local cluster: choose another --dir", node.dir)
		}
		pid, err := node.pid()
		if err == nil && pid == 0 {
			stopped, err = append(stopped, node), node.checkPorts("stop what uses it, or choose other ports with --port")
		}
		if err != nil {
			return saved, nil, err
		}
	}
	if len(stopped) == 0 {
		return saved, nil, nil
	}
	if err := os.MkdirAll(l.Dir, 0o750); err != nil {
		return saved, nil, err
	}
	return next, stopped, next.write(l.Dir)
}

// assemble forms the cluster if it is new, and waits until it takes writes.
func (l *Local) assemble(ctx context.Context, saved record) error {
	var addresses []string
	for _, port := range saved.members() {
		address := localNodeAt(l.Dir, port).address.String()
		if err := l.awaitStart(ctx, address); err != nil {
			return err
		}
		addresses = append(addresses, address)
	}
	if !saved.Formed {
		shards, err := l.arrange(ctx, addresses, l.Masters)
		if err != nil {
			return err
		}
		if err := l.form(ctx, shards, ""); err != nil {
			return err
		}
		saved.Formed = true
		if err := saved.write(l.Dir); err != nil {
			return err
		}
	}
	// A node that was taken out with "shoal cluster remove-node" runs, but serves nothing.
	var serving []string
	for _, address := range addresses {
		if expectField(l.Dialer.Client(address).ClusterInfo(ctx), "cluster_size", "0") != nil {
			serving = append(serving, address)
		}
	}
	if len(serving) == 0 {
		return fmt.Errorf("no node in %s has slots", l.Dir)
	}
	return l.awaitWritable(ctx, serving)
}

// savedNodes lists the nodes of the cluster in Dir, whatever l.Shape says.
func (l *Local) savedNodes() (nodes []localNode, err error) {
	saved, found, err := readRecord(l.Dir)
	if err != nil {
		return nil, err
	}
	if !found {
		l.Report.Say("There is no cluster in %s.", l.Dir)
		return nil, nil
	}
	for _, port := range saved.ports() {
		nodes = append(nodes, localNodeAt(l.Dir, port))
	}
	return nodes, nil
}

// Stop ends the nodes in Dir and keeps their data.
func (l *Local) Stop() error {
	nodes, err := l.savedNodes()
	if err != nil || len(nodes) == 0 {
		return err
	}
	count, err := signalAll(nodes, syscall.SIGTERM)
	if err == nil {
		l.Report.Say("Stopped %d of %d nodes. Their data stays in %s.", count, len(nodes), l.Dir)
	}
	return err
}

// Clean kills the nodes in Dir and deletes their data, and nothing else there.
func (l *Local) Clean() error {
	nodes, err := l.savedNodes()
	if err != nil || len(nodes) == 0 {
		return err
	}
	if _, err := signalAll(nodes, syscall.SIGKILL); err != nil {
		return err
	}
	for _, node := range nodes {
		if err := os.RemoveAll(node.dir); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(l.Dir, recordName)); err != nil {
		return err
	}
	_ = syscall.Rmdir(l.Dir) // stays if it holds anything of the user's
	l.Report.Say("Deleted the cluster in %s.", l.Dir)
	return nil
}
