package tier

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"shoal/internal/base/broadcast"
)

// ring reads through the kernel's asynchronous I/O, so that a read takes no thread, and one
// call starts or ends many. io_uring would do as well, but container runtimes forbid it.
type ring struct {
	store   *Store
	context uintptr
	// completed is an eventfd, which the Go runtime polls.
	completed *os.File
	eventFD   uint32
	wake      broadcast.Wakeup
	quit      chan struct{}
	running   sync.WaitGroup

	// These are guarded by Store.mu. flying keeps the buffers alive while the kernel has them.
	queue  []*Read
	flying [maxReads]*Read
	free   []uint64
}

// request is the kernel's struct iocb, for a read. Its two words of 32 bits after data are 0 in either byte order.
type request struct {
	data           uint64
	_              uint64
	_              uint32 // IOCB_CMD_PREAD, and no priority
	fd             uint32
	buffer, length uint64
	offset         int64
	_              uint64
	flags, eventFD uint32
}

// completion is the kernel's struct io_event.
type completion struct {
	data, _   uint64
	result, _ int64
}

// newRing returns nil if the system has none to give.
func newRing(s *Store) *ring {
	g := &ring{store: s, wake: broadcast.NewWakeup(), quit: make(chan struct{})}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, maxReads, uintptr(unsafe.Pointer(&g.context)), 0); errno != 0 {
		return nil
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		g.destroy()
		return nil
	}
	g.completed, g.eventFD = os.NewFile(uintptr(fd), "eventfd"), uint32(fd)
	for i := range uint64(maxReads) {
		g.free = append(g.free, i)
	}
	g.running.Go(g.submit)
	g.running.Go(g.reap)
	return g
}

func (g *ring) destroy() { _, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, g.context, 0, 0) }

// close follows the end of the last read.
func (g *ring) close() error {
	close(g.quit)
	err := g.completed.Close()
	g.running.Wait()
	g.destroy()
	return err
}

// add needs Store.mu.
func (g *ring) add(r *Read) {
	g.queue = append(g.queue, r)
	g.wake.Send()
}

// submit has a goroutine of its own, since the kernel may make it wait.
func (g *ring) submit() {
	const signalEventFD = 1
	requests, pointers := new([maxReads]request), new([maxReads]*request)
	var reads []*Read
	for {
		select {
		case <-g.quit:
			return
		case <-g.wake:
		}
		g.store.mu.Lock()
		for reads = reads[:0]; len(g.queue) > 0 && len(g.free) > 0; g.queue, g.free = g.queue[1:], g.free[:len(g.free)-1] {
			place := g.free[len(g.free)-1]
			g.flying[place], requests[len(reads)].data, reads, g.queue[0] = g.queue[0], place, append(reads, g.queue[0]), nil
		}
		g.store.mu.Unlock()
		for i, r := range reads {
			buffer, offset := g.store.begin(r)
			requests[i] = request{
				data: requests[i].data, fd: uint32(r.segment.file.fd), offset: offset, flags: signalEventFD, eventFD: g.eventFD,
				buffer: uint64(uintptr(unsafe.Pointer(&buffer[0]))), length: uint64(len(buffer)),
			}
			pointers[i] = &requests[i]
		}
		g.store.mu.Lock() // which orders the above before the end of each read, as the race detector cannot see the kernel do
		clear(reads)
		g.store.mu.Unlock()
		for rest := pointers[:len(reads)]; len(rest) > 0; {
			n, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, g.context, uintptr(len(rest)), uintptr(unsafe.Pointer(&rest[0])))
			if errno != 0 { // for the first of them
				n = 1
				g.end(completion{data: rest[0].data, result: -int64(errno)})
			}
			rest = rest[n:]
		}
	}
}

func (g *ring) reap() {
	events, err := g.completed.SyscallConn()
	if err != nil {
		return // it has been closed
	}
	done, noWait := new([maxReads]completion), new(unix.Timespec)
	// Each completion is an edge, so the counter need not be read. This returns once the file is closed.
	_ = events.Read(func(uintptr) bool {
		n, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, g.context, 0, maxReads, uintptr(unsafe.Pointer(done)), uintptr(unsafe.Pointer(noWait)), 0)
		for i := 0; errno == 0 && i < int(n); i++ {
			g.end(done[i])
		}
		return false
	})
}

func (g *ring) end(c completion) {
	s := g.store
	s.mu.Lock()
	r := g.flying[c.data]
	if g.flying[c.data], g.free = nil, append(g.free, c.data); len(g.queue) > 0 {
		g.wake.Send()
	}
	s.mu.Unlock()
	switch err := unix.Errno(-c.result); {
	case c.result >= 0:
		s.end(r, int(c.result), nil)
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR): // which is no fault of the disk's
		go s.readPlainly(r)
	default:
		s.end(r, 0, &fs.PathError{Op: "read", Path: r.segment.path, Err: err})
	}
}
