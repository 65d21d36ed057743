//go:build linux && !poll

package eventloop

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shoal/internal/wire/socket"
)

// A busy loop waits in epoll_wait. But once a thread has stayed in a system call for 10 ms, the runtime
// takes its processor, and after the call its monitor wakes some 60 times. That is several times the cost
// of a lone request. So a quiet loop parks in the runtime's own poller, as a goroutine that reads a socket does.
const (
	// A loop is quiet once it has waited for maxBlock, and busy again after busySigns within busyWindow.
	// Each event is one, and a round that follows without a wait counts for more, since it may be long.
	maxBlock       = 8 * time.Millisecond
	busySigns      = 24
	unawaitedSigns = 3
	busyWindow     = 40 * time.Millisecond
)

// parking is an epoll instance that the runtime watches, and that in turn watches the loop's while that is
// quiet. Adding the loop's to the runtime's each time would take time in proportion to the connections.
type parking struct {
	fd, watched int
	file        *os.File
	conn        syscall.RawConn
	quiet       bool
	// signs counts those since windowStart.
	signs       int
	windowStart time.Time
}

func newParking(watched int) (*parking, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetNonblock(fd, true), unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, watched, &unix.EpollEvent{}))
	p := &parking{fd: fd, watched: watched, file: os.NewFile(uintptr(fd), "epoll")}
	conn, connErr := p.file.SyscallConn()
	if err = errors.Join(err, connErr, p.file.SetReadDeadline(time.Time{})); err != nil {
		return nil, errors.Join(err, p.file.Close())
	}
	p.conn = conn
	return p, nil
}

func (p *parking) setQuiet(quiet bool) {
	var wanted unix.EpollEvent
	if quiet {
		wanted.Events = unix.EPOLLIN
	}
	if unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, p.watched, &wanted) == nil {
		p.quiet, p.signs = quiet, 0
	}
}

// wait returns how many events it has stored, and whether the goroutine has left its processor meanwhile.
func (p *parking) wait(events []unix.EpollEvent, timeout time.Duration) (n int, yielded bool) {
	if !p.quiet {
		n, err := unix.EpollWait(p.watched, events, int(min(timeout, maxBlock).Milliseconds()))
		if n != 0 || err != nil || timeout <= maxBlock { // it can only be interrupted
			return max(n, 0), false
		}
		if p.setQuiet(true); !p.quiet {
			return 0, false
		}
		timeout -= maxBlock
	}
	now := time.Now()
	if now.Sub(p.windowStart) > busyWindow {
		p.windowStart, p.signs = now, 0
	}
	if n = socket.Ready(p.watched, events); n == 0 && timeout >= time.Millisecond {
		n, yielded = p.park(events, now.Add(timeout)), true
	} else {
		p.signs += unawaitedSigns
	}
	if p.signs += n; p.signs >= busySigns {
		p.setQuiet(false)
		runtime.Gosched() // which has another thread take this one's place in the runtime's poller
		return n, true
	}
	return n, yielded
}

func (p *parking) park(events []unix.EpollEvent, deadline time.Time) (n int) {
	_ = p.file.SetReadDeadline(deadline) // newParking has seen that it works
	_ = p.conn.Read(func(uintptr) bool { // the only error is that deadline
		n = socket.Ready(p.watched, events)
		return n > 0
	})
	return n
}
