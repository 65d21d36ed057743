package operator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Local is a cluster of processes on this machine, with a directory for each
// node under Dir.
type Local struct {
	Shape
	Dir string
	// Server is the command that runs a node, with any settings for all of them.
	Server []string
	// Timeout bounds the wait for the first write.
	Timeout time.Duration
	// Out takes the messages for the user.
	Out io.Writer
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
	fmt.Fprintln(l.Out, "Press Ctrl-C to stop it.")
	for running := len(c.nodes); running > 0; running-- {
		select {
		case <-ctx.Done():
			return l.Stop()
		case report := <-c.ended:
			fmt.Fprintln(l.Out, report)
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
	saved, stopped, err := l.prepare()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, l.Timeout, fmt.Errorf("gave up after %s", l.Timeout))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	c := &children{ended: make(chan error, len(stopped))}
	for _, node := range stopped {
		cmd, err := node.start(l.Server)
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
	if err := l.form(ctx, saved); err != nil {
		return nil, c.abandon(err)
	}
	first, last := l.addresses()[0], l.Port+l.size()-1
	fmt.Fprintf(l.Out, "The cluster takes writes on ports %d to %d. Each node has its data, log and pid in %s.\n",
		l.Port, last, filepath.Join(l.Dir, "PORT"))
	fmt.Fprintf(l.Out, "Point any cluster client at %s, or run: redis-cli -c -p %d\n", first, l.Port)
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
	saved, found, err := readRecord(l.Dir)
	if err != nil {
		return saved, nil, err
	}
	if found && saved.Shape != l.Shape {
		return saved, nil, fmt.Errorf("%s holds a cluster of --masters %d --replicas %d --port %d: give those, clean it, or choose another --dir",
			l.Dir, saved.Masters, saved.Replicas, saved.Port)
	}
	for _, node := range localNodes(l.Dir, l.Shape) {
		if _, err := os.Stat(node.dir); err == nil && !found {
			return saved, nil, fmt.Errorf("%s exists and is not part of a local cluster: choose another --dir", node.dir)
		}
		pid, err := node.pid()
		if err == nil && pid == 0 {
			stopped, err = append(stopped, node), node.checkPorts()
		}
		if err != nil {
			return saved, nil, err
		}
	}
	if found {
		return saved, stopped, nil
	}
	if err := os.MkdirAll(l.Dir, 0o750); err != nil {
		return saved, nil, err
	}
	saved = record{Version: recordVersion, Shape: l.Shape}
	return saved, stopped, saved.write(l.Dir)
}

func (l *Local) form(ctx context.Context, saved record) error {
	if !saved.Formed {
		plan, err := NewPlan(l.addresses(), l.Masters)
		if err != nil {
			return err
		}
		if err := Form(ctx, plan); err != nil {
			return err
		}
		saved.Formed = true
		if err := saved.write(l.Dir); err != nil {
			return err
		}
	}
	return AwaitWritable(ctx, l.addresses())
}

// savedNodes lists the nodes of the cluster in Dir, whatever l.Shape says.
func (l *Local) savedNodes() ([]localNode, error) {
	saved, found, err := readRecord(l.Dir)
	if err != nil {
		return nil, err
	}
	if !found {
		fmt.Fprintf(l.Out, "There is no cluster in %s.\n", l.Dir)
		return nil, nil
	}
	return localNodes(l.Dir, saved.Shape), nil
}

// Stop ends the nodes in Dir and keeps their data.
func (l *Local) Stop() error {
	nodes, err := l.savedNodes()
	if err != nil || len(nodes) == 0 {
		return err
	}
	count, err := signalAll(nodes, syscall.SIGTERM)
	if err == nil {
		fmt.Fprintf(l.Out, "Stopped %d of %d nodes. Their data stays in %s.\n", count, len(nodes), l.Dir)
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
	fmt.Fprintf(l.Out, "Deleted the cluster in %s.\n", l.Dir)
	return nil
}
