// Package clients owns what a connection is to the rest of the node: its user and
// labels, the messages that wait for it, and the registry in which others find it.
package clients

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/pubsub"
	"shoal/internal/engine/tracking"
	"shoal/internal/replication/replog"
)

// Client is the state of one connection. Its exported fields after Subscriber belong
// to whoever runs its commands; others use its methods.
type Client struct {
	ID            int64
	Remote, Local netip.AddrPort
	Created       time.Time
	Subscriber    pubsub.Subscriber

	// DB is the selected database.
	DB database.ID
	// TLS means that the connection is encrypted.
	TLS bool
	// ReadOnly lets a replica in a cluster answer reads.
	ReadOnly bool
	// NoTouch keeps its commands from counting as accesses to their keys.
	NoTouch bool
	// Redirects means that it follows -REDIRECT, from a replica to its master.
	Redirects bool
	Traffic   Traffic
	// Shared means that it carries the requests of many clients of a proxy.
	Shared bool
	// Spanning is what becomes of its requests that use keys of several slots in a cluster.
	Spanning Spanning
	Fence    Fence
	// Replays means that its commands come from another server's log, so no key counts as expired.
	Replays bool
	// Term, if not 0, is that of the standby which it feeds.
	Term uint64
	// Tracker is set while CLIENT TRACKING is on.
	Tracker *tracking.Tracker
	// LastWrite is where the log ended after the client's last write.
	LastWrite replog.Position
	// Leaving means that no more requests are run. The connection then goes to
	// Successor, if there is one, and is otherwise closed.
	Leaving   bool
	Successor func(conn net.Conn, unread []byte)

	user        *acl.User // nil until it has logged in
	registry    *Registry
	resp3       bool
	modes       modes
	trackedFor  uint64
	attachments []any // each of a family's own type; see Attached
	kill        func()
	pushes      pushes

	mu     sync.Mutex
	status Status
	task   Task // while parked
}

// Spanning is what a proxy has asked for with HELLO.
type Spanning uint8

// The choices.
const (
	// Local refuses such a request, or the command of a script that makes it one.
	Local Spanning = iota
	// Refers undoes and refuses it, so that the proxy can send it again on a connection that Spans.
	Refers
	// Spans runs it across the shards, with this node as its home.
	Spans
)

// Fence keeps a proxy's requests from overtaking one that was refused.
type Fence uint8

// Its states. Only HELLO passes one that is lowered.
const (
	NoFence Fence = iota
	FenceRaised
	FenceLowered
)

// Task is a client's command that runs off its event loop. Its methods are safe on any goroutine.
type Task interface {
	// Blocked reports whether it waits for keys, for replicas or for the end of a pause.
	Blocked() bool
	// Unblock ends the wait of a blocking command, and reports whether there was one.
	Unblock(reason error) bool
}

// Status is what others can see of a client. It is as of the client's last batch.
type Status struct {
	Labels
	// User is the default user until the client has logged in.
	User *acl.User
	Progress
	Traffic                             Traffic
	RESP3, ReadOnly, NoTouch, Redirects bool
	DB                                  database.ID
	// Parked means that it has a Task.
	Parked, Blocked bool
}

// Traffic counts a client's requests, their bytes, and the bytes that it has been sent.
type Traffic struct{ Commands, In, Out int64 }

// Progress is where a client's requests stand.
type Progress struct {
	LastActive time.Time
	// LastCommand is a full name, such as "config|set", or "".
	LastCommand string
	// Queued counts the commands of the open transaction, or is -1.
	Queued, QueuedBytes int
	// Doomed means that a watched key has changed.
	Doomed                bool
	Watched, WatchedBytes int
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
	// FD is the socket's descriptor, or 0 once no event loop has it.
	FD int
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
	status.Parked, status.Blocked = c.task != nil, c.task != nil && c.task.Blocked()
	return status
}

// Label changes the client's labels. It is safe on any goroutine.
func (c *Client) Label(change func(*Labels)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status.Labels)
}

// Report brings Status up to date. Only whoever runs the client's commands may call it.
func (c *Client) Report(p Progress) {
	c.mu.Lock()
	s := &c.status
	s.Progress, s.RESP3, s.ReadOnly, s.NoTouch, s.DB = p, c.resp3, c.ReadOnly, c.NoTouch, c.DB
	s.Traffic, s.Redirects = c.Traffic, c.Redirects
	c.mu.Unlock()
}

// Park gives the client to a task or, with nil, back to its loop.
func (c *Client) Park(t Task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.task = t
}

// Unblock is that of the client's Task, if it has one. It is safe on any goroutine.
func (c *Client) Unblock(reason error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.task != nil && c.task.Unblock(reason)
}

// Kill takes the client off the list now, and closes the connection soon. It is safe on any goroutine.
func (c *Client) Kill() {
	c.registry.Remove(c)
	c.kill()
}

// Reset drops the database, the modes and what attachments hold.
func (c *Client) Reset() {
	c.EndExceptions()
	c.Shared, c.Spanning, c.Fence, c.DB = false, Local, NoFence, 0
	c.Replays, c.Term = false, 0
	c.ReadOnly, c.NoTouch, c.modes = false, false, c.modes&skipThisReply
	for _, a := range c.attachments {
		if holder, ok := a.(Detacher); ok {
			holder.Detach(c)
		}
	}
}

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

// User returns whom the client acts as, or nil if it has yet to log in. Only
// whoever runs the client's commands may call it, or ActAs or LogOut.
func (c *Client) User() *acl.User { return c.user }

// ActAs gives the client to a user, whose identity the caller has checked.
func (c *Client) ActAs(user *acl.User) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.user, c.status.User = user, user
}

// LogOut gives the client back to the default user, and makes it log in if that has a password.
func (c *Client) LogOut() {
	c.ActAs(c.registry.users.Default())
	c.user = c.registry.users.Anonymous()
}

// MustLogIn reports whether the client can run nothing before it logs in.
func (c *Client) MustLogIn() bool { return c.user == nil && c.registry.users.Anonymous() == nil }
