package gossip

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/broadcast"
)

// maxPeers bounds the address book. There are no more masters than slots.
const maxPeers = 1 << 16

// book holds the newest announcement of each node, and who seems to be alive.
type book struct {
	changes broadcast.Wakeup

	mu    sync.RWMutex
	self  Peer
	peers map[string]Peer // by id, without self
	alive map[string]bool // by memberlist name
}

func newBook(self Peer, known []Peer) *book {
	b := &book{changes: broadcast.NewWakeup(), self: self, peers: map[string]Peer{}, alive: map[string]bool{}}
	var lastVersion uint64
	for _, p := range known {
		if p.ID == self.ID {
			lastVersion = max(lastVersion, p.Version)
		} else if p.validate() == nil {
			b.learn(p, false)
		}
	}
	b.self.Version = versionAfter(lastVersion)
	b.self.Process = newProcess(b.self.Version)
	b.changes.Send()
	return b
}

// versionAfter uses the clock, so that a version outranks those of a run that
// stored nothing, and the last version, in case the clock has gone back.
func versionAfter(last uint64) uint64 {
	return max(last+1, uint64(time.Now().UnixMicro()))
}

func (b *book) own() Peer {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.self
}

// announce edits this node's own entry.
func (b *book) announce(edit func(self *Peer)) (changed bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.self
	edit(&next)
	if err := next.validate(); err != nil || next == b.self {
		return false, err
	}
	next.Version = versionAfter(next.Version)
	b.self = next
	delete(b.peers, next.ID)
	b.changes.Send()
	return true, nil
}

// outrank raises this node's version above another, and reports whether it had to.
func (b *book) outrank(other uint64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.self.Version > other {
		return false
	}
	b.self.Version = versionAfter(other)
	b.changes.Send()
	return true
}

// learn stores p if it is news, and reports whether its address is new. What a
// process says firsthand replaces another's announcement, whatever their versions.
func (b *book) learn(p Peer, firsthand bool) (stored, moved bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old, known := b.peers[p.ID]
	stale := known && p.Version <= old.Version && (!firsthand || p.sameProcess(old))
	if p.ID == b.self.ID || stale || !known && len(b.peers) >= maxPeers {
		return false, false
	}
	b.peers[p.ID] = p
	b.changes.Send()
	return true, p.Addr != old.Addr
}

func (b *book) forget(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.peers[id]; known {
		delete(b.peers, id)
		b.changes.Send()
	}
}

func (b *book) lookup(id string) (Peer, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if id == b.self.ID {
		return b.self, true
	}
	p, known := b.peers[id]
	return p, known
}

func (b *book) all() []Peer {
	b.mu.RLock()
	defer b.mu.RUnlock()
	all := slices.AppendSeq([]Peer{b.self}, maps.Values(b.peers))
	slices.SortFunc(all, func(p, q Peer) int { return cmp.Compare(p.ID, q.ID) })
	return all
}

func (b *book) size() int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.peers)
}

func (b *book) isAlone() bool { return b.size() == 0 }

func (b *book) isAlive(id string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	p, known := b.peers[id]
	return id == b.self.ID || known && b.alive[p.name()]
}

func (b *book) setAlive(name string, alive bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if alive {
		b.alive[name] = true
	} else {
		delete(b.alive, name)
	}
	b.changes.Send()
}

func (b *book) clearAlive() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.alive)
	b.changes.Send()
}

// missing returns the peers that memberlist does not see at their newest address.
func (b *book) missing() []Peer {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var missing []Peer
	for _, p := range b.peers {
		if !b.alive[p.name()] {
			missing = append(missing, p)
		}
	}
	return missing
}
