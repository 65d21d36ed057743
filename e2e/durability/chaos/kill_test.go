package chaos

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func killNode(f *fault) error  { return f.crash(f.pick(f.joined(f.view))) }
func killShard(f *fault) error { return f.crash(f.shardOf(f.view, f.pick(f.masters(f.view)))...) }
func killAll(f *fault) error   { return f.crash(f.nodes...) }

func (f *fault) crash(nodes ...*node) error {
	if err := f.seize(nodes...); err != nil {
		return err
	}
	return errors.Join(kill(nodes...), f.restart(nodes...))
}

// kill ends the processes at one moment.
func kill(nodes ...*node) (err error) {
	for _, n := range nodes {
		err = errors.Join(err, n.Signal(syscall.SIGKILL))
	}
	for _, n := range nodes {
		<-n.Exited()
	}
	return err
}

// restart starts each node after a delay of its own.
func (f *fault) restart(nodes ...*node) error {
	var group errgroup.Group
	for _, n := range nodes {
		delay := f.upTo(longestFault)
		group.Go(func() error {
			time.Sleep(delay)
			f.note("starting %s", n)
			return n.Restart()
		})
	}
	return group.Wait()
}
