package socket

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These never block, so the scheduler need not hear of them, and recvfrom and
// sendto skip the checks that read and write make on files. Without a pipeline,
// that saves several percent of a request.

// Receive reads into p, which must not be empty.
func Receive(fd int, p []byte) (int, error) { return transfer(unix.SYS_RECVFROM, fd, p, 0) }

// Send writes as much of p, which must not be empty, as there is room for.
func Send(fd int, p []byte) (int, error) { return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL) }

// SendParts is Send for several slices in a row, of which some may be empty.
func SendParts(fd int, parts [][]byte) (int, error) {
	vectors := make([]unix.Iovec, len(parts))
	for i, part := range parts {
		vectors[i].Base = unsafe.SliceData(part)
		vectors[i].SetLen(len(part))
	}
	message := unix.Msghdr{Iov: unsafe.SliceData(vectors)}
	message.SetIovlen(len(vectors))
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// Ready stores the events that an epoll instance has now, and returns how many. events must not be empty.
func Ready(epoll int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(unsafe.SliceData(events))), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
