package engine

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/wire/spool"
)

// monitors are the clients that are shown every command.
type monitors struct {
	mu sync.Mutex
	// clients is replaced, never changed, and nil while there are none.
	clients atomic.Pointer[[]*Client]
}

func (m *monitors) any() bool { return m.clients.Load() != nil }

func (m *monitors) set(c *Client, on bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var clients []*Client
	if old := m.clients.Load(); old != nil {
		clients = slices.DeleteFunc(slices.Clone(*old), func(other *Client) bool { return other == c })
	}
	if on {
		clients = append(clients, c)
	}
	if len(clients) == 0 {
		m.clients.Store(nil)
	} else {
		m.clients.Store(&clients)
	}
	c.Label(func(labels *Labels) { labels.Monitor = on })
}

// monitoring is the attachment of a client that has sent MONITOR.
type monitoring struct{ among *monitors }

func (m *monitoring) Detach(c *Client) { m.among.set(c, false) }

// Monitor shows the client every command from the next round on, until it resets or leaves.
func (c *Call) Monitor() {
	Attached[monitoring](c.Client).among = &c.Engine.monitors
	c.Engine.monitors.set(c.Client, true)
}

// showMonitors leaves out what Redis does: the commands of administrators.
func (w *Worker) showMonitors(r *Request) {
	clients := w.engine.monitors.clients.Load()
	if clients == nil || r.spec.Flags&Admin != 0 || w.importing {
		return
	}
	from := "lua"
	if !w.call.nested {
		from = w.peer(w.call.Client.Status(), "unix:%s")
	}
	now := time.Now()
	line := fmt.Appendf(nil, "+%d.%06d [0 %s]", now.Unix(), now.Nanosecond()/1000, from)
	for _, arg := range r.shown() {
		line = appendQuoted(append(line, ' '), arg)
	}
	line = append(line, "\r\n"...)
	message := spool.Message{Bytes: line}
	for _, c := range *clients {
		c.Share(&message, &message)
	}
}

// appendQuoted spells an argument in ASCII, with Redis's escapes.
func appendQuoted(line, arg []byte) []byte {
	const special, escaped, digits = "\"\\\n\r\t\a\b", `"\nrtab`, "0123456789abcdef"
	line = append(line, '"')
	for _, c := range arg {
		if i := strings.IndexByte(special, c); i >= 0 {
			line = append(line, '\\', escaped[i])
		} else if c < ' ' || c > '~' {
			line = append(line, '\\', 'x', digits[c>>4], digits[c&15])
		} else {
			line = append(line, c)
		}
	}
	return append(line, '"')
}

// peer names where the present command came from. Clients split that at a colon.
func (w *Worker) peer(status Status, socketFormat string) string {
	switch {
	case w.replaying:
		return "master:0"
	case status.UnixSocket != "":
		return fmt.Sprintf(socketFormat, lineBreaks.Replace(status.UnixSocket))
	}
	return w.call.Client.Remote.String()
}
