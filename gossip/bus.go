// Package gossip owns a node's bus port. It finds peers and tracks their
// addresses through memberlist, and carries node-to-node messages: ordered
// one-way streams within a cluster (Channel), raw connections within it
// (DialPipe), and single requests to any address (Call). With a secret or
// certificates, all of it is authenticated and encrypted.
//
// It talks to one process under each id, and agrees on a protocol version with
// each. It knows nothing of the topology.
//
// This package is not API, and changes in any release. A program embeds Shoal
// through package node.
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/version"
)

const defaultTimeout = 2 * time.Second

// Config describes a node to its bus.
type Config struct {
	// Bind lists the addresses to listen on, which outgoing connections also
	// use as their source.
	Bind []netip.Addr
	// Port is the TCP and UDP port to listen on. Zero picks a free one.
	Port uint16
	// Self is what the node announces. Without a port in Addr, Port is
	// announced. Without an IP, it is the local address that leads to the known
	// peers, or on which the node's first Call is made or received. Version and
	// Process are set by the bus.
	Self Peer
	// Known is what Peers returned in an earlier run.
	Known []Peer
	// Witnesses returns the ids of the other nodes that are asked whether a twin
	// of this one is running: a process with the same id. They should be few, and
	// the same for a twin. Nil names none.
	Witnesses func() []string
	// Admit reports whether a node of this cluster may talk to this one; nil
	// admits all. It is asked for every message, from any goroutine, so it must
	// be quick, and must not call the Bus.
	Admit func(id string) bool
	// Secrets, at most four, are those of which another node must know one. The
	// empty secret is known to all, and is what a node without any holds.
	Secrets []string
	// Certificates, if set, makes every connection use mutual TLS.
	Certificates Certificates
	// Timeout is how long a handshake may take, and how long a link may be
	// silent. It also paces memberlist. The default is 2 s.
	Timeout time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger

	// protocols lets a test pretend to be another release.
	protocols version.Range
	// pace lets a test keep memberlist and the retries quick beside a long Timeout.
	pace time.Duration
}

// Bus is a node's end of the cluster bus. It is safe for concurrent use.
type Bus struct {
	admit     func(id string) bool
	timeout   time.Duration
	pace      time.Duration
	protocols version.Range
	// idleLinkLife is a field so that a test can shorten it.
	idleLinkLife time.Duration
	log          *slog.Logger
	// floating is set when nothing in the Config fixes the announced IP.
	floating atomic.Bool

	sent, received Traffic

	guard      guard
	strangers  strangers
	complaints complaints
	claimant   claimant

	sockets *sockets
	book    *book
	members *membership

	ctx   context.Context // ends at Close, or when the id is lost
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu       sync.Mutex
	channels map[string]*Channel
	services map[string]Handler
	pipes    map[string]PipeHandler
	seats    map[string]*seat // by id
}

// Start listens on the bus port and begins to look for the known peers. A node
// that has moved first looks for a twin, and Start fails if one runs.
func Start(cfg Config) (*Bus, error) {
	sockets, err := listen(cfg.Bind, cfg.Port)
	if err != nil {
		return nil, fmt.Errorf("listen on the cluster bus: %w", err)
	}
	self := cfg.Self
	self.Addr = sockets.complete(self, cfg.Known)
	if err := self.validate(); err != nil {
		sockets.close()
		return nil, fmt.Errorf("announce this node: %w", err)
	}
	b := &Bus{
		admit:     cfg.Admit,
		timeout:   cmp.Or(cfg.Timeout, defaultTimeout),
		pace:      cmp.Or(cfg.pace, cfg.Timeout, defaultTimeout),
		protocols: cmp.Or(cfg.protocols, version.Protocols),
		claimant:  claimant{lost: make(chan struct{})},

		idleLinkLife: idleLinkLife,

		log:      cmp.Or(cfg.Logger, slog.Default()),
		guard:    guard{certificates: cfg.Certificates},
		sockets:  sockets,
		book:     newBook(self, cfg.Known),
		channels: map[string]*Channel{},
		services: map[string]Handler{},
		pipes:    map[string]PipeHandler{},
		seats:    map[string]*seat{},
	}
	if err := b.SetSecrets(cfg.Secrets); err != nil {
		sockets.close()
		return nil, err
	}
	b.floating.Store(!cfg.Self.Addr.Addr().IsValid())
	if b.admit == nil {
		b.admit = func(string) bool { return true }
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.members = newMembership(b)
	b.listen()
	if cfg.Witnesses == nil {
		cfg.Witnesses = func() []string { return nil }
	}
	if err := b.claimID(formerAddresses(self, cfg.Known), cfg.Witnesses); err != nil {
		b.Close()
		return nil, err
	}
	b.spawn(b.members.run)
	return b, nil
}

// Close frees the port, breaks every link, and waits for the callbacks that
// are running. It must not be called from one.
func (b *Bus) Close() {
	// The port goes first, so that a peer that redials at once is refused.
	b.sockets.close()
	b.halt()
	b.tasks.Wait()
}

// halt ends every task but those that listen.
func (b *Bus) halt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stop()
}

// spawn runs task on a goroutine that Close waits for, unless the bus is closed.
func (b *Bus) spawn(task func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() == nil {
		b.tasks.Go(task)
	}
}

// Self returns what the node announces.
func (b *Bus) Self() Peer { return b.book.own() }

// SetIdentity announces another node id or cluster id. Links made under the
// old one break and are dialled again. The address book is kept.
func (b *Bus) SetIdentity(id, cluster string) error {
	changed, err := b.book.announce(func(self *Peer) { self.ID, self.Cluster = id, cluster })
	if changed {
		b.introduceAgain()
	}
	return err
}

// SetSecrets replaces Config.Secrets. Connections that rest on a secret which is
// no longer listed break.
func (b *Bus) SetSecrets(secrets []string) error { return b.guard.set(secrets) }

// SetAddress announces another address and client port, as in Config.Self.
func (b *Bus) SetAddress(addr netip.AddrPort, clientPort uint16) error {
	b.floating.Store(!addr.Addr().IsValid())
	addr = b.sockets.complete(Peer{ID: b.Self().ID, Addr: addr}, b.Peers())
	changed, err := b.book.announce(func(self *Peer) { self.Addr, self.ClientPort = addr, clientPort })
	if changed {
		b.introduceAgain()
	}
	return err
}

// introduceAgain brings a changed announcement to the peers.
func (b *Bus) introduceAgain() {
	b.members.wake()
	for _, c := range b.openChannels() {
		c.redialAll()
	}
}

// SetHostname announces another hostname.
func (b *Bus) SetHostname(hostname string) error {
	changed, err := b.book.announce(func(self *Peer) { self.Hostname = hostname })
	if changed {
		b.members.wake()
	}
	return err
}

// Lookup returns the newest announcement of a node, which may be this one.
func (b *Bus) Lookup(id string) (Peer, bool) { return b.book.lookup(id) }

// Peers returns the address book, this node included, in order of id. Store it,
// and hand it back as Config.Known.
func (b *Bus) Peers() []Peer { return b.book.all() }

// Changes receives a value after the result of Peers or Alive has changed.
// Notices are merged while nobody receives, so it suits one reader.
func (b *Bus) Changes() <-chan struct{} { return b.book.changes }

// Learn adds announcements that came another way, such as in the reply to a
// Call. Those that are malformed, not admitted or older than the book's are
// ignored. One of a new process at a new address counts a moment later, once the
// process before it is found to be gone.
func (b *Bus) Learn(peers ...Peer) {
	for _, p := range peers {
		switch {
		case p.validate() != nil || !b.admit(p.ID):
		case p.ID == b.Self().ID:
			b.hearOfSelf(p)
		default:
			b.hearOf(p)
		}
	}
}

// enter puts the announcement of an id's holder in the address book.
func (b *Bus) enter(p Peer, firsthand bool) {
	stored, moved := b.book.learn(p, firsthand)
	if stored {
		b.members.wake()
	}
	if moved {
		for _, c := range b.openChannels() {
			c.redial(p.ID)
		}
	}
}

// Forget removes a node from the address book and drops the links to it. Gossip
// brings it back unless Config.Admit refuses it.
func (b *Bus) Forget(id string) {
	b.book.forget(id)
	b.mu.Lock()
	delete(b.seats, id)
	b.mu.Unlock()
	for _, c := range b.openChannels() {
		c.drop(id)
	}
}

// Alive reports whether memberlist believes that the node is running. It is a
// hint, seconds late and sometimes wrong: never fail over on it.
func (b *Bus) Alive(id string) bool { return b.book.isAlive(id) }
