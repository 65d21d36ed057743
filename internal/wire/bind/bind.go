// Package bind turns the addresses of the bind setting into listeners. It imports nothing of Shoal.
package bind

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
)

// Listen binds a TCP port on each of the addresses, or on none.
func Listen(addresses []string, port int) (listeners []net.Listener, err error) {
	for _, address := range addresses {
		host, optional := strings.CutPrefix(address, "-")
		network := "tcp4"
		if strings.Contains(host, ":") {
			network = "tcp6"
		}
		switch l, err := net.Listen(network, net.JoinHostPort(strings.TrimSuffix(host, "*"), strconv.Itoa(port))); {
		case err == nil:
			listeners = append(listeners, l)
		case optional && (errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)):
		default:
			for _, bound := range listeners {
				_ = bound.Close()
			}
			return nil, fmt.Errorf("cannot listen on port %d of bind address %q: %w", port, host, err)
		}
	}
	if len(listeners) == 0 {
		return nil, errors.New("this machine has none of the addresses in bind")
	}
	return listeners, nil
}
