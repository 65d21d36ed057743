package transport

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"shoal/internal/config"
	"shoal/internal/wire/bind"
)

// listener is a socket that clients connect to.
type listener struct {
	net.Listener
	tls bool
}

// CheckSettings refuses ports that no machine could listen on.
func CheckSettings(settings *config.Settings) error {
	switch {
	case settings.Port != 0 && settings.Port == settings.TLSPort:
		return errors.New("port and tls-port are the same; for TLS alone, set port to 0")
	case settings.MainPort() == 0 && settings.UnixSocket == "":
		return errors.New("port is 0, so no client could connect; set port, tls-port or unixsocket")
	}
	return nil
}

// listen binds port and tls-port on each address in bind, and the Unix socket.
// It returns what it has bound even if it fails.
func listen(settings *config.Settings) (listeners []listener, err error) {
	if err := CheckSettings(settings); err != nil {
		return nil, err
	}
	for _, port := range []int{settings.Port, settings.TLSPort} {
		if port == 0 {
			continue
		}
		bound, err := bind.Listen(settings.Bind, port)
		if err != nil {
			return listeners, err
		}
		for _, tcp := range bound {
			listeners = append(listeners, listener{tcp, port == settings.TLSPort})
		}
	}
	if settings.UnixSocket != "" {
		local, err := listenUnix(settings.Path(settings.UnixSocket), settings.UnixSocketPerm, settings.UnixSocketGroup)
		if err != nil {
			return listeners, fmt.Errorf("cannot listen on unixsocket: %w", err)
		}
		listeners = append(listeners, listener{Listener: local})
	}
	for _, l := range listeners {
		err = errors.Join(err, control(l.Listener, func(fd int) error { return unix.Listen(fd, settings.TCPBacklog) }))
	}
	return listeners, err
}

// listenUnix replaces a socket that a dead server left, and nothing else.
func listenUnix(path string, mode fs.FileMode, group string) (net.Listener, error) {
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		return nil, fmt.Errorf("%s is longer than a socket's path may be", path)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if live, err := net.Dial("unix", path); err == nil {
			_ = live.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // Listen reports it if it is still there
		}
	}
	local, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if group != "" {
		err = giveToGroup(path, group)
	}
	if err == nil && mode != 0 {
		err = os.Chmod(path, mode)
	}
	if err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return local, nil
}

func giveToGroup(path, name string) error {
	group, err := user.LookupGroup(name)
	if err != nil {
		return err
	}
	id, err := strconv.Atoi(group.Gid)
	if err != nil {
		return err
	}
	return os.Chown(path, -1, id)
}

// control lends the descriptor of a connection or listener of package net.
func control(socket io.Closer, use func(fd int) error) error {
	raw, err := socket.(syscall.Conn).SyscallConn() //nolint:forcetypeassert // they all have one
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// addrPort gives either end of a Unix socket as loopback, with port 0.
func addrPort(address net.Addr) netip.AddrPort {
	tcp, ok := address.(*net.TCPAddr)
	if !ok {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
	}
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}
