package clients

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/memory"
	"shoal/internal/config"
	"shoal/internal/engine/acl"
)

// Registry holds the clients of one port.
type Registry struct {
	Monitors Monitors

	users    *acl.Users
	settings *config.Store
	memory   *memory.Governor
	mu       sync.Mutex
	lastID   int64
	byID     map[int64]*Client
}

// NewRegistry returns an empty registry, whose clients log in as those users.
func NewRegistry(users *acl.Users, settings *config.Store, governor *memory.Governor) *Registry {
	return &Registry{users: users, settings: settings, memory: governor, byID: map[int64]*Client{}}
}

// Add makes a zero Client that of a connection. kill must not wait.
func (r *Registry) Add(c *Client, remote, local netip.AddrPort, kill func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	c.ID, c.Remote, c.Local, c.Created, c.kill, c.registry = r.lastID, remote, local, time.Now(), kill, r
	c.LogOut()
	c.Report(Progress{LastActive: c.Created, Queued: -1})
	r.byID[c.ID] = c
}

// AddLink shows a link of replication among the clients until it is closed, so that CLIENT KILL finds it.
func (r *Registry) AddLink(conn net.Conn, labels Labels) net.Conn {
	// A socket that was reset may have lost its addresses.
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	c := &Client{status: Status{Labels: labels}}
	r.Add(c, remote.AddrPort(), local.AddrPort(), func() { _ = conn.Close() })
	return link{conn, c}
}

type link struct {
	net.Conn
	client *Client
}

func (l link) Close() error {
	l.client.registry.Remove(l.client)
	return l.Conn.Close()
}

// Remove forgets a client.
func (r *Registry) Remove(c *Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, c.ID)
}

// Len returns the number of clients.
func (r *Registry) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byID)
}

// Get returns the client with that id, or nil.
func (r *Registry) Get(id int64) *Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

// All returns the clients, the oldest first.
func (r *Registry) All() []*Client {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.byID))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *Client) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Blocked counts the clients whose Task is.
func (r *Registry) Blocked() (n int64) {
	for _, c := range r.All() {
		if c.Status().Blocked {
			n++
		}
	}
	return n
}
