//go:build !linux || poll

package eventloop

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Poller names the system call that loops wait in.
const Poller = "poll"

// poller waits for descriptors with poll, which every Unix has but which takes
// time for each idle connection. The tag "poll" selects it on Linux, for tests.
// Only Wake is safe on other goroutines.
type poller struct {
	// yielded is never set: Wait keeps its processor.
	yielded bool
	pipe    [2]int
	watched []unix.PollFd // the pipe comes first
	events  []Event
}

// newPoller returns a poller that watches nothing.
func newPoller() (*poller, error) {
	p := &poller{}
	if err := unix.Pipe(p.pipe[:]); err != nil {
		return nil, err
	}
	unix.CloseOnExec(p.pipe[0])
	unix.CloseOnExec(p.pipe[1])
	if err := errors.Join(unix.SetNonblock(p.pipe[0], true), unix.SetNonblock(p.pipe[1], true), p.Add(p.pipe[0])); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Add watches a descriptor for reading.
func (p *poller) Add(fd int) error {
	p.watched = append(p.watched, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return nil
}

func (p *poller) find(fd int) int {
	return slices.IndexFunc(p.watched, func(w unix.PollFd) bool { return int(w.Fd) == fd })
}

// Remove stops watching a descriptor.
func (p *poller) Remove(fd int) {
	if i := p.find(fd); i >= 0 {
		p.watched = slices.Delete(p.watched, i, i+1)
	}
}

// Change sets what a descriptor is watched for.
func (p *poller) Change(fd int, want interest) error {
	w := &p.watched[p.find(fd)]
	if w.Events = 0; want&reading != 0 {
		w.Events |= unix.POLLIN
	}
	if want&writing != 0 {
		w.Events |= unix.POLLOUT
	}
	return nil
}

// Wake ends the present or next Wait.
func (p *poller) Wake() { _, _ = unix.Write(p.pipe[1], []byte{0}) }

// Wait returns the ready descriptors, and whether Wake was called.
func (p *poller) Wait(timeout time.Duration) (events []Event, woken bool) {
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
			p.events = append(p.events, Event{w.Fd, readable, !readable && w.Revents&(unix.POLLERR|unix.POLLHUP) != 0})
		}
	}
	return p.events, woken
}

// Close frees the poller.
func (p *poller) Close() {
	_ = unix.Close(p.pipe[0])
	_ = unix.Close(p.pipe[1])
}
