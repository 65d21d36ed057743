package proc

import (
	"os/exec"
	"runtime"
)

// Child is a started process that does not outlive this one.
type Child struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // set before exited closes
}

// Spawn starts a command and reaps it when it ends.
func Spawn(cmd *exec.Cmd) (*Child, error) {
	dieWithParent(cmd)
	child := &Child{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			child.err = cmd.Wait()
			close(child.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return child, nil
}

// PID returns the process id.
func (c *Child) PID() int { return c.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// Running reports whether the process has not ended. A frozen one is running.
func (c *Child) Running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end, and returns nil if its status was 0.
func (c *Child) Wait() error {
	<-c.exited
	return c.err
}

// Kill is kill -9. It returns once the process is gone.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill() // fails only if it has ended
	<-c.exited
}
