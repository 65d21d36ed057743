package proc

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// Signal sends a signal and does not wait for its effect.
func (c *Child) Signal(signal os.Signal) error { return c.cmd.Process.Signal(signal) }

// Freeze stops the process with SIGSTOP. Its sockets stay open.
func (c *Child) Freeze() error {
	if err := c.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return awaitStop(c.PID())
}

// Thaw lets a frozen process go on.
func (c *Child) Thaw() error { return c.Signal(syscall.SIGCONT) }

// Terminate sends SIGTERM and waits for the process to end. It returns nil only if
// the process ends by itself, with status 0.
func (c *Child) Terminate() error {
	if err := c.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-c.exited:
		return c.err
	case <-time.After(Patience):
		c.Kill()
		return fmt.Errorf("process %d was still running %v after SIGTERM", c.PID(), Patience)
	}
}
