package engine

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
	"shoal/internal/engine/admission"
	"shoal/internal/engine/pubsub"
	"shoal/internal/engine/tracking"
	"shoal/internal/replication/replog"
	"shoal/slots"
)

// Client is the state of one connection. Its exported fields after Subscriber belong
// to whoever runs its commands; others use its methods.
type Client struct {
	ID            int64
	Remote, Local netip.AddrPort
	Created       time.Time
	Subscriber    pubsub.Subscriber

	// TLS means that the connection is encrypted.
	TLS bool
	// ReadOnly lets a replica in a cluster answer reads.
	ReadOnly bool
	// NoTouch keeps its commands from counting as accesses to their keys.
	NoTouch bool
	// Shared means that it carries the requests of a proxy's clients: see shared.go.
	Shared bool
	// Tracker is set while CLIENT TRACKING is on.
	Tracker *tracking.Tracker
	// LastWrite is where the log ended after the client's last write.
	LastWrite replog.Position
	// Leaving means that no more requests are run. The connection then goes to
	// Successor, if there is one, and is otherwise closed.
	Leaving   bool
	Successor func(conn net.Conn, unread []byte)

	user        *acl.User // nil until it has logged in
	register    *Clients
	resp3       bool
	asking      bool
	modes       modes
	transaction *transaction
	watching    *watching
	last        *Spec
	after       replog.Position // what the replies since the last Ticket depend on
	attachments []any           // each of a family's own type; see Attached
	kill        func()
	pushes      pushes
	publisher   pubsub.Publisher

	mu     sync.Mutex
	status Status
	task   *Task // while parked
}

// Status is what others can see of a client. It is as of the client's last batch.
type Status struct {
	Labels
	// User is the default user until the client has logged in.
	User        *acl.User
	LastActive  time.Time
	LastCommand *Spec // nil at first
	RESP3       bool
	ReadOnly    bool
	NoTouch     bool
	// Parked means that its command runs off the loop, and Held that that waits to be admitted.
	Parked, Held bool
	// Queued counts the commands of the open transaction, or is -1.
	Queued, QueuedBytes int
	// Doomed means that a watched key has changed.
	Doomed       bool
	WatchedBytes int
	// Input and Output are the bytes that wait to be run and to be sent.
	Input, Output int
}

// Labels are what commands say about a client.
type Labels struct {
	Name, LibName, LibVersion string
	NoEvict, Monitor          bool
	// Replica is set once the client follows the log, and Master on the link
	// that this node follows.
	Replica, Master bool
	Tracking        TrackingLabel
	// UnixSocket is the path that the client came by, if any. Its addresses are then loopback, with port 0.
	UnixSocket string
}

// TrackingLabel describes a client's CLIENT TRACKING.
type TrackingLabel struct {
	On, Broadcast bool
	// Redirect is the client that gets the messages, or 0. Broken means that it has gone.
	Redirect int64
	Broken   bool
}

// Redirection returns Redirect, or -1 while tracking is off.
func (l TrackingLabel) Redirection() int64 {
	if !l.On {
		return -1
	}
	return l.Redirect
}

// Status is safe on any goroutine.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.status
	status.Parked, status.Held = c.task != nil, c.task != nil && c.task.held.Load()
	return status
}

// Label changes the client's labels. It is safe on any goroutine.
func (c *Client) Label(change func(*Labels)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status.Labels)
}

// Publish brings Status up to date. Only whoever runs the client's commands may call it.
func (c *Client) Publish(now time.Time, input, output int) {
	c.mu.Lock()
	s := &c.status
	s.LastActive, s.LastCommand, s.RESP3, s.ReadOnly, s.NoTouch = now, c.last, c.resp3, c.ReadOnly, c.NoTouch
	s.Queued, s.QueuedBytes, s.Input, s.Output = -1, 0, input, output
	if s.Doomed, s.WatchedBytes = false, 0; c.watching != nil {
		s.Doomed, s.WatchedBytes = c.watching.broken.Load(), c.watching.size
	}
	if t := c.transaction; t != nil {
		s.Queued, s.QueuedBytes = len(t.requests), t.size
	}
	c.mu.Unlock()
}

// Retained returns the size of the transaction and the watches. Only whoever runs
// the client's commands may call it.
func (c *Client) Retained() (size int) {
	if c.watching != nil {
		size = c.watching.size
	}
	if c.transaction != nil {
		size += c.transaction.size
	}
	return size
}

// Kill closes the connection soon. It is safe on any goroutine.
func (c *Client) Kill() { c.kill() }

// Ask lets the next command, or transaction, run in a slot that is being imported.
func (c *Client) Ask() { c.asking = true }

// Reset drops the transaction, the watches, the modes and what attachments hold.
func (c *Client) Reset() {
	c.endTransaction()
	c.Shared = false
	c.ReadOnly, c.NoTouch, c.modes = false, false, c.modes&skipThisReply
	for _, a := range c.attachments {
		if holder, ok := a.(Detacher); ok {
			holder.Detach(c)
		}
	}
}

// Close is called after the client's last command.
func (c *Client) Close() { c.Reset() }

// Detacher is an attachment that holds something outside its client, such as a
// subscription. Detach is called at RESET and when the connection has closed,
// never beside one of the client's commands.
type Detacher interface{ Detach(c *Client) }

// Attached returns the client's own T, which starts as zero. It lets a family of
// commands keep state for a connection.
func Attached[T any](c *Client) *T {
	for _, a := range c.attachments {
		if found, ok := a.(*T); ok {
			return found
		}
	}
	created := new(T)
	c.attachments = append(c.attachments, created)
	return created
}

// Clients is the register of connected clients, and of the keys that they cache and watch.
type Clients struct {
	Tracking tracking.Table
	watches  watches
	// settled is each slot's last status other than Held, for StateChanged.
	settled [slots.Count]admission.Status

	users    *acl.Users
	settings *config.Store
	memory   *memory.Governor
	mu       sync.Mutex
	lastID   int64
	byID     map[int64]*Client
}

// Add registers a client. kill must not wait.
func (r *Clients) Add(remote, local netip.AddrPort, kill func()) *Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	c := &Client{ID: r.lastID, Remote: remote, Local: local, Created: time.Now(), kill: kill, register: r}
	c.LogOut()
	c.Publish(c.Created, 0, 0)
	r.byID[c.ID] = c
	return c
}

// Remove forgets a client.
func (r *Clients) Remove(c *Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, c.ID)
}

// Len returns the number of clients.
func (r *Clients) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byID)
}

// Get returns the client with that id, or nil.
func (r *Clients) Get(id int64) *Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

// All returns the clients, the oldest first.
func (r *Clients) All() []*Client {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.byID))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *Client) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
