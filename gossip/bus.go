// Package gossip owns a node's bus port. It finds peers and tracks their
// addresses through memberlist, and carries node-to-node messages: ordered
// one-way streams within a cluster (Channel), raw connections within it
// (DialPipe), and single requests to any address (Call).
//
// It knows nothing of the topology and imports no other package of Shoal.
//
// A program should embed Shoal through package node, and not use this one.
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"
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
	// peers, or on which the node's first Call is made or received. Version is
	// set by the bus.
	Self Peer
	// Known is what Peers returned in an earlier run.
	Known []Peer
	// Admit reports whether a node of this cluster may talk to this one; nil
	// admits all. It is asked for every message, from any goroutine, so it must
	// be quick, and must not call the Bus.
	Admit func(id string) bool
	// Timeout is how long a handshake may take, and how long a link may be
	// silent. It also paces memberlist. The default is 2 s.
	Timeout time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Bus is a node's end of the cluster bus. It is safe for concurrent use.
type Bus struct {
	admit   func(id string) bool
	timeout time.Duration
	log     *slog.Logger
	// floating is set when nothing in the Config fixes the announced IP.
	floating bool

	sockets *sockets
	book    *book
	members *membership

	ctx   context.Context // ends at Close
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu       sync.Mutex
	channels map[string]*Channel
	services map[string]Handler
	pipes    map[string]PipeHandler
}

// Start listens on the bus port and begins to look for the known peers.
func Start(cfg Config) (*Bus, error) {
	sockets, err := listen(cfg.Bind, cfg.Port)
	if err != nil {
		return nil, fmt.Errorf("listen on the cluster bus: %w", err)
	}
	self := cfg.Self
	self.Addr = netip.AddrPortFrom(
		cmp.Or(self.Addr.Addr().Unmap(), sockets.likelyIP(self.ID, cfg.Known)),
		cmp.Or(self.Addr.Port(), sockets.port))
	if err := self.validate(); err != nil {
		sockets.close()
		return nil, fmt.Errorf("announce this node: %w", err)
	}
	b := &Bus{
		admit:    cfg.Admit,
		timeout:  cmp.Or(cfg.Timeout, defaultTimeout),
		log:      cmp.Or(cfg.Logger, slog.Default()),
		floating: !cfg.Self.Addr.Addr().IsValid(),
		sockets:  sockets,
		book:     newBook(self, cfg.Known),
		channels: map[string]*Channel{},
		services: map[string]Handler{},
		pipes:    map[string]PipeHandler{},
	}
	if b.admit == nil {
		b.admit = func(string) bool { return true }
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.members = newMembership(b)
	b.tasks.Go(b.members.run)
	b.listen()
	return b, nil
}

// Close frees the port, breaks every link, and waits for the callbacks that
// are running. It must not be called from one.
func (b *Bus) Close() {
	// The port goes first, so that a peer that redials at once is refused.
	b.sockets.close()
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.tasks.Wait()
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
		b.members.wake()
		for _, c := range b.openChannels() {
			c.redialAll()
		}
	}
	return err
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
// ignored.
func (b *Bus) Learn(peers ...Peer) {
	for _, p := range peers {
		if p.validate() != nil || !b.admit(p.ID) {
			continue
		}
		stored, moved := b.book.learn(p)
		if stored {
			b.members.wake()
		}
		if moved {
			for _, c := range b.openChannels() {
				c.redial(p.ID)
			}
		}
	}
}

// Forget removes a node from the address book and drops the links to it. Gossip
// brings it back unless Config.Admit refuses it.
func (b *Bus) Forget(id string) {
	b.book.forget(id)
	for _, c := range b.openChannels() {
		c.drop(id)
	}
}

// Alive reports whether memberlist believes that the node is running. It is a
// hint, seconds late and sometimes wrong: never fail over on it.
func (b *Bus) Alive(id string) bool { return b.book.isAlive(id) }

// signal leaves a notice in a channel of capacity one, unless one is waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
