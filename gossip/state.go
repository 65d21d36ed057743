package gossip

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
)

// State is the latest outcome of trying to reach a node.
type State uint8

const (
	// linkUp means that the node shook hands.
	linkUp State = iota + 1
	// linkReset means that a connection was closed or reset.
	linkReset
	// linkRefused means that nothing listens at the node's address.
	linkRefused
	// linkReplaced means that a node with another id answered at the address.
	linkReplaced
	// linkTimedOut means silence for Config.Timeout: the node is frozen or cut off.
	linkTimedOut
	// linkRejected means that something answered but will not talk: the node is in
	// another cluster, does not admit this one, has not opened the channel yet,
	// shares no secret with this one, or speaks another protocol.
	linkRejected
	// linkUnreachable means that no address is known, that no route leads there, or
	// that this host could not make the connection.
	linkUnreachable
	// linkIdle means that the link was closed for lack of messages. The next opens it.
	linkIdle
)

var stateNames = [...]string{
	linkUp: "up", linkReset: "connection reset", linkRefused: "connection refused", linkReplaced: "another node has its address",
	linkTimedOut: "timed out", linkRejected: "rejected", linkUnreachable: "unreachable", linkIdle: "idle",
}

func (s State) String() string {
	if s < linkUp || s > linkIdle {
		return "unknown"
	}
	return stateNames[s]
}

// Gone reports whether the process is gone from its address. The other failures
// show nothing about it.
func (s State) Gone() bool { return s == linkRefused || s == linkReplaced }

// silent reports whether nothing at all came back from the node's address.
func (s State) silent() bool { return s == linkTimedOut || s == linkUnreachable }

func stateAfter(err error) State {
	var netErr net.Error
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return linkRefused
	case errors.Is(err, errReplaced):
		return linkReplaced
	case errors.Is(err, errRejected), errors.Is(err, errMalformed), errors.Is(err, errUntrusted), isMismatch(err):
		return linkRejected
	case errors.As(err, &netErr) && netErr.Timeout():
		return linkTimedOut
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.Canceled),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE), errors.Is(err, net.ErrClosed):
		return linkReset
	}
	return linkUnreachable
}
