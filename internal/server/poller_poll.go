//go:build !linux || poll

package server

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// poller waits for descriptors with poll, which every Unix has but which takes
// time for each idle connection. The tag "poll" selects it on Linux, for tests.
// Only wake is safe on other goroutines.
type poller struct {
	pipe    [2]int
	watched []unix.PollFd // the pipe comes first
	events  []event
}

func newPoller() (*poller, error) {
	p := &poller{}
	if err := unix.Pipe(p.pipe[:]); err != nil {
		return nil, err
	}
	unix.CloseOnExec(p.pipe[0])
	unix.CloseOnExec(p.pipe[1])
	if err := errors.Join(unix.SetNonblock(p.pipe[0], true), unix.SetNonblock(p.pipe[1], true), p.add(p.pipe[0])); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) add(fd int) error {
	p.watched = append(p.watched, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return nil
}

func (p *poller) find(fd int) int {
	return slices.IndexFunc(p.watched, func(w unix.PollFd) bool { return int(w.Fd) == fd })
}

func (p *poller) remove(fd int) {
	i := p.find(fd)
	p.watched = slices.Delete(p.watched, i, i+1)
}

func (p *poller) change(fd int, want interest) error {
	w := &p.watched[p.find(fd)]
	if w.Events = 0; want&reading != 0 {
		w.Events |= unix.POLLIN
	}
	if want&writing != 0 {
		w.Events |= unix.POLLOUT
	}
	return nil
}

func (p *poller) wake() { _, _ = unix.Write(p.pipe[1], []byte{0}) }

// wait returns the ready descriptors, and whether wake was called.
func (p *poller) wait(timeout time.Duration) (events []event, woken bool) {
	if n, _ := unix.Poll(p.watched, int(timeout.Milliseconds())); n <= 0 {
		return nil, false
	}
	if woken = p.watched[0].Revents != 0; woken {
		var drained [64]byte
		_, _ = unix.Read(p.pipe[0], drained[:])
	}
	p.events = p.events[:0]
	for _, w := range p.watched[1:] {
		if readable := w.Revents&unix.POLLIN != 0; w.Revents != 0 {
			p.events = append(p.events, event{w.Fd, readable, !readable && w.Revents&(unix.POLLERR|unix.POLLHUP) != 0})
		}
	}
	return p.events, woken
}

func (p *poller) close() {
	_ = unix.Close(p.pipe[0])
	_ = unix.Close(p.pipe[1])
}
