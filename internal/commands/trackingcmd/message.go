package trackingcmd

import (
	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
)

// What comes before the last element of each message.
const (
	invalidatePush    = ">2\r\n$10\r\ninvalidate\r\n"
	invalidateMessage = "*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"
	brokenPush        = ">2\r\n$21\r\ntracking-redir-broken\r\n"
)

// messenger sends one client's invalidations.
type messenger struct {
	clients  *clients.Registry
	client   *clients.Client
	redirect int64 // 0 for none
}

func (m messenger) invalidate(keys []string) {
	if m.redirect == 0 {
		m.client.Push(nil, Push(keys))
		return
	}
	target := m.clients.Get(m.redirect)
	if target == nil {
		m.reportBroken()
		return
	}
	// RESP2 has no pushes, so only a subscriber can tell a message from a reply.
	var resp2 []byte
	if target.Subscriber.Any() {
		resp2 = Message(keys)
	}
	target.Push(resp2, Push(keys))
}

func (m messenger) reportBroken() {
	m.client.Label(func(l *clients.Labels) { l.Tracking.Broken = l.Tracking.Broken || l.Tracking.Redirect == m.redirect })
	m.client.Push(nil, Broken(m.redirect))
}

// Push returns the invalidation of some keys, or with nil of all, in RESP3.
func Push(keys []string) []byte { return encode(invalidatePush, keys) }

// Message returns the same for a subscriber in RESP2.
func Message(keys []string) []byte { return encode(invalidateMessage, keys) }

// Broken returns the push that says that the client with that id, which was to get the invalidations, has gone.
func Broken(redirect int64) []byte {
	w := resp.Writer{Buf: []byte(brokenPush)}
	w.Int(redirect)
	return w.Buf
}

func encode(start string, keys []string) []byte {
	w := resp.Writer{Buf: append(make([]byte, 0, 128), start...), RESP3: start == invalidatePush}
	if keys == nil {
		w.Null()
		return w.Buf
	}
	w.Strings(keys)
	return w.Buf
}
