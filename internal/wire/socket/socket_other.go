//go:build !linux

package socket

import "golang.org/x/sys/unix"

// Receive reads into p, which must not be empty.
func Receive(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

// Send writes as much of p, which must not be empty, as there is room for.
func Send(fd int, p []byte) (int, error) { return unix.Write(fd, p) }

// SendParts is Send for several slices in a row, of which some may be empty.
func SendParts(fd int, parts [][]byte) (int, error) {
	return unix.SendmsgBuffers(fd, parts, nil, nil, 0)
}
