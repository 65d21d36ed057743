// Package node wires one running Shoal server together. The shoal command uses
// it, and so can a Go program that embeds a server.
package node

import (
	"errors"
	"fmt"

	"shoal/internal/persistence/disk"
)

// Node is a running server.
type Node struct {
	loops int
	stop  func()
	done  chan struct{}
	err   error // of stopping; read once done is closed
}

// Start starts a server, and returns once it has loaded its data. args are the
// words that would follow "shoal server": an optional settings file, then
// "--name value" flags. SHOAL_* variables in the environment apply too.
func Start(args []string) (*Node, error) {
	settings, err := load(args)
	if err != nil {
		return nil, err
	}
	a := newAssembly(settings)
	ready, leave, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	// The caller may be locked to its thread, which the node's coroutines do not allow.
	go func() {
		ended <- a.run(func() {
			close(ready)
			<-leave
		})
	}()
	select {
	case err := <-ended:
		return nil, err
	case <-ready:
	}
	n := &Node{loops: a.server.Loops() + a.proxy.Loops(), stop: a.requestStop, done: make(chan struct{})}
	go func() {
		<-a.stopping.Done()
		stop := func() error {
			close(leave)
			return <-ended
		}
		if n.err = a.files.Await(stop); errors.Is(n.err, disk.ErrHung) {
			n.err = fmt.Errorf("gave up stopping: %w", n.err)
		}
		close(n.done)
	}()
	return n, nil
}

// Close stops the server as SHUTDOWN does, and waits for it. It may be called
// more than once. After shutdown-timeout it gives up on a disk that hangs.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.err
}

// Done is closed once the server has stopped, by Close or by SHUTDOWN.
func (n *Node) Done() <-chan struct{} { return n.done }

// Loops returns the number of event loops. Each can keep a processor busy, so
// GOMAXPROCS should be a few more, or heartbeats may be late under load.
func (n *Node) Loops() int { return n.loops }
