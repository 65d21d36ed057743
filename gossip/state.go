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

// Refused and Replaced show that the process is gone from its address. The other
// failures show nothing about it.
const (
	// Up means that the node shook hands.
	Up State = iota + 1
	// Reset means that a connection was closed or reset.
	Reset
	// Refused means that nothing listens at the node's address.
	Refused
	// Replaced means that a node with another id answered at the address.
	Replaced
	// TimedOut means silence for Config.Timeout: the node is frozen or cut off.
	TimedOut
	// Rejected means that something answered but will not talk: the node is in
	// another cluster, does not admit this one, has not opened the channel yet,
	// shares no secret with this one, or speaks another protocol.
	Rejected
	// Unreachable means that no address is known, that no route leads there, or
	// that this host could not make the connection.
	Unreachable
	// Idle means that the link was closed for lack of messages. The next opens it.
	Idle
)

var stateNames = [...]string{
	Up: "up", Reset: "connection reset", Refused: "connection refused", Replaced: "another node has its address",
	TimedOut: "timed out", Rejected: "rejected", Unreachable: "unreachable", Idle: "idle",
}

func (s State) String() string {
	if s < Up || s > Idle {
		return "unknown"
	}
	return stateNames[s]
}

func stateAfter(err error) State {
	var netErr net.Error
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return Refused
	case errors.Is(err, errReplaced):
		return Replaced
	case errors.Is(err, errRejected), errors.Is(err, errMalformed), errors.Is(err, errUntrusted):
		return Rejected
	case errors.As(err, &netErr) && netErr.Timeout():
		return TimedOut
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.Canceled),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE), errors.Is(err, net.ErrClosed):
		return Reset
	}
	return Unreachable
}
