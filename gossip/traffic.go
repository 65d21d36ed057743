package gossip

import "sync/atomic"

// Traffic counts the packets of gossip and the messages of channels that go one way,
// and their bytes without framing. Calls and pipes are not among them.
type Traffic struct{ Messages, Bytes atomic.Int64 }

func (t *Traffic) add(message []byte) {
	t.Messages.Add(1)
	t.Bytes.Add(int64(len(message)))
}

// Traffic returns the counts since the start.
func (b *Bus) Traffic() (sent, received *Traffic) { return &b.sent, &b.received }
