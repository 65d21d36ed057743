//go:build linux && !poll

package eventloop

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Poller names the system call that loops wait in.
const Poller = "epoll"

// maxEvents bounds the connections of one round.
const maxEvents = 256

// poller waits for descriptors with epoll. Only Wake is safe on other goroutines.
type poller struct {
	epoll, wakeup int
	parking       *parking
	// yielded says that the last Wait has let other goroutines have the processor.
	yielded bool
	raw     [maxEvents]unix.EpollEvent
	events  [maxEvents]Event
}

// newPoller returns a poller that watches nothing.
func newPoller() (*poller, error) {
	epoll, epollErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	wakeup, wakeupErr := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	p := &poller{epoll: epoll, wakeup: wakeup}
	var parkingErr error
	p.parking, parkingErr = newParking(epoll)
	// Edge-triggered, each write to the counter is an event, and it need never be read.
	if err := errors.Join(epollErr, wakeupErr, parkingErr, p.control(unix.EPOLL_CTL_ADD, wakeup, unix.EPOLLIN|unix.EPOLLET)); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *poller) control(operation, fd int, events uint32) error {
	return unix.EpollCtl(p.epoll, operation, fd, &unix.EpollEvent{Fd: int32(fd), Events: events})
}

// Add watches a descriptor for reading.
func (p *poller) Add(fd int) error { return p.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN) }

// Remove stops watching a descriptor.
func (p *poller) Remove(fd int) { _ = p.control(unix.EPOLL_CTL_DEL, fd, 0) }

// Change sets what a descriptor is watched for.
func (p *poller) Change(fd int, want interest) error {
	var events uint32
	if want&reading != 0 {
		events |= unix.EPOLLIN
	}
	if want&writing != 0 {
		events |= unix.EPOLLOUT
	}
	return p.control(unix.EPOLL_CTL_MOD, fd, events)
}

var one = []byte{1, 0, 0, 0, 0, 0, 0, 0}

// Wake ends the present or next Wait.
func (p *poller) Wake() { _, _ = unix.Write(p.wakeup, one) }

// Wait returns the ready descriptors, and whether Wake was called.
func (p *poller) Wait(timeout time.Duration) (events []Event, woken bool) {
	var n int
	n, p.yielded = p.parking.wait(p.raw[:], timeout)
	events = p.events[:0]
	for _, e := range p.raw[:n] {
		if int(e.Fd) == p.wakeup {
			woken = true
			continue
		}
		readable := e.Events&unix.EPOLLIN != 0
		events = append(events, Event{e.Fd, readable, !readable && e.Events&(unix.EPOLLERR|unix.EPOLLHUP) != 0})
	}
	return events, woken
}

// Close frees the poller.
func (p *poller) Close() {
	if p.parking != nil {
		_ = p.parking.file.Close()
	}
	_ = unix.Close(p.epoll)
	_ = unix.Close(p.wakeup)
}
