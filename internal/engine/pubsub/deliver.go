package pubsub

import (
	"sync"

	"shoal/internal/base/glob"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/spool"
)

// Message is what is published.
type Message struct {
	// Kind is Channel, which patterns hear too, or Shard.
	Kind             Kind
	Channel, Payload []byte
	// Local keeps the message from the other nodes.
	Local bool
}

// Size is the length of the channel and the payload.
func (m *Message) Size() int { return len(m.Channel) + len(m.Payload) }

// Send delivers a message now, here and to the peers, and returns how many
// subscriptions on this node got it.
func (h *Hub) Send(m *Message) (heard int) {
	f := frames.Get().(*frame) //nolint:forcetypeassert // the pool holds only frames
	if peers := h.peers.Load(); peers != nil && !m.Local {
		f.resp3 = appendMessage(f.resp3[:0], m)
		if lost := (*peers)(m.Kind, f.resp3); lost > 0 {
			h.Dropped.Add(int64(lost))
		}
	}
	h.match(m, func(kind Kind, name string, audience []*Subscriber) {
		f.message(kind, name, m)
		for _, s := range audience {
			s.sink.Share(&f.shared2, &f.shared3)
		}
		heard += len(audience)
	})
	if cap(f.resp3) <= maxKeptFrame {
		frames.Put(f)
	}
	return heard
}

// Reach returns what Send would, and sends nothing.
func (h *Hub) Reach(m *Message) (heard int) {
	h.match(m, func(_ Kind, _ string, audience []*Subscriber) { heard += len(audience) })
	return heard
}

// match visits each audience of a message, with the pattern if it has one.
func (h *Hub) match(m *Message, visit func(kind Kind, pattern string, audience []*Subscriber)) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if audience := h.audiences[m.Kind][string(m.Channel)]; audience != nil {
		visit(m.Kind, "", audience)
	}
	if m.Kind == Channel {
		for pattern, audience := range h.audiences[Pattern] {
			if glob.Match(pattern, m.Channel) {
				visit(Pattern, pattern, audience)
			}
		}
	}
}

// frame is one push in both protocols, encoded once for a whole audience.
type frame struct {
	resp2 resp.Writer
	resp3 []byte
	// Subscribers that lag share one copy of each.
	shared2, shared3 spool.Message
}

const maxKeptFrame = 1 << 20

var (
	frames       = sync.Pool{New: func() any { return new(frame) }}
	messageWords = [kinds]string{Channel: "message", Pattern: "pmessage", Shard: "smessage"}
)

func (f *frame) message(kind Kind, pattern string, m *Message) {
	w := &f.resp2
	if kind == Pattern {
		f.begin(4, messageWords[kind])
		w.BulkString(pattern)
	} else {
		f.begin(3, messageWords[kind])
	}
	w.Bulk(m.Channel)
	w.Bulk(m.Payload)
	f.end()
}

func (f *frame) dismissal(channel string, left int) {
	f.begin(3, "sunsubscribe")
	f.resp2.BulkString(channel)
	f.resp2.Count(left)
	f.end()
}

func (f *frame) begin(elements int, word string) {
	f.resp2.Rewind(0)
	f.resp2.Array(elements)
	f.resp2.BulkString(word)
}

// end derives the RESP3 form, which differs only in its first byte.
func (f *frame) end() {
	f.resp3 = append(append(f.resp3[:0], '>'), f.resp2.Buf[1:]...)
	f.shared2, f.shared3 = spool.Message{Bytes: f.resp2.Buf}, spool.Message{Bytes: f.resp3}
}
