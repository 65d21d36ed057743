package chaos

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	disk "shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
)

// diskMegabytes is the size of a node's disk. Filling one takes so much memory.
const diskMegabytes = 64

// mountDisk gives a server a small disk that outlasts its restarts. It exists only
// in the mount namespace that comes with the tests' private network.
func mountDisk(t *testing.T, s *proc.Server) error {
	if err := run("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%dm,mode=700", diskMegabytes), "tmpfs", s.Dir); err != nil {
		return err
	}
	t.Cleanup(func() {
		if err := run("umount", "--lazy", s.Dir); err != nil {
			t.Error(err)
		}
		s.Close()
	})
	return nil
}

func hangWrites(f *fault) error { return f.spoilDisk(disk.HangWrites) }
func hangSyncs(f *fault) error  { return f.spoilDisk(disk.HangSyncs) }
func hangDisk(f *fault) error   { return f.spoilDisk(disk.HangDisk) }
func fillDisk(f *fault) error   { return f.spoilDisk(disk.FillDisk) }

// spoilDisk ends with the disk's recovery, or with a restart of the node.
func (f *fault) spoilDisk(spoil func(*proc.Server) (func() error, error)) error {
	n := f.pick(append(f.joined(f.view), f.masters(f.view)...))
	if err := f.seize(n); err != nil {
		return err
	}
	undo, err := spoil(n.Server)
	if err != nil {
		return err
	}
	// A master hands over within two node timeouts.
	time.Sleep(nodeTimeout + f.upTo(longestFault))
	if !f.oneIn(3) {
		return undo()
	}
	f.note("killing %s", n)
	// A process ends only once its hung calls are let go.
	err = errors.Join(n.alive(), n.Signal(syscall.SIGKILL), undo())
	<-n.Exited()
	return errors.Join(err, f.restart(n))
}
