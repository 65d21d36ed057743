package clients

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/wire/spool"
)

// Monitors are the clients that are shown every command.
type Monitors struct {
	mu sync.Mutex
	// clients is replaced, never changed, and nil while there are none.
	clients atomic.Pointer[[]*Client]
}

// Any reports whether there is one.
func (m *Monitors) Any() bool { return m.clients.Load() != nil }

func (m *Monitors) set(c *Client, on bool) {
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
type monitoring struct{}

func (*monitoring) Detach(c *Client) { c.registry.Monitors.set(c, false) }

// Monitor shows the client every command from the next round on, until it resets or leaves.
func (c *Client) Monitor() {
	Attached[monitoring](c)
	c.registry.Monitors.set(c, true)
}

// Show sends the monitors a command, and where it came from.
func (m *Monitors) Show(db database.ID, from string, args [][]byte) {
	clients := m.clients.Load()
	if clients == nil {
		return
	}
	now := time.Now()
	line := fmt.Appendf(nil, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/1000, db, from)
	for _, arg := range args {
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
