package pubsub

import (
	"encoding/binary"
	"errors"

	"shoal/internal/base/version"
)

// MaxClusterMessage bounds a message's Size in a cluster. It leaves room for the
// header in a message of the bus.
const MaxClusterMessage = 16<<20 - 16

// format is the first byte of a message between nodes: the oldest protocol version
// that has its form. Then come the kind, the channel's length as a varint, the
// channel and the payload.
const format = byte(version.First)

var errMalformed = errors.New("not a published message")

// Peers queues a copy of data for every other node or, if the kind is Shard, for
// the others of this node's shard. It must not wait, and returns how many of
// their queues were full.
type Peers func(kind Kind, data []byte) (lost int)

// SetPeers has messages passed on to other nodes.
func (h *Hub) SetPeers(peers Peers) { h.peers.Store(&peers) }

// Receive delivers what another node's hub gave to its Peers.
func (h *Hub) Receive(data []byte) error {
	if len(data) < 2 {
		return errMalformed
	}
	if err := version.Protocols.Check(version.Protocol(data[0])); err != nil {
		return err
	}
	if Kind(data[1]) != Channel && Kind(data[1]) != Shard {
		return errMalformed
	}
	length, n := binary.Uvarint(data[2:])
	if n <= 0 || length > uint64(len(data)-2-n) {
		return errMalformed
	}
	body := data[2+n:]
	h.Send(&Message{Kind: Kind(data[1]), Channel: body[:length], Payload: body[length:], Local: true})
	return nil
}

func appendMessage(dst []byte, m *Message) []byte {
	dst = binary.AppendUvarint(append(dst, format, byte(m.Kind)), uint64(len(m.Channel)))
	return append(append(dst, m.Channel...), m.Payload...)
}
