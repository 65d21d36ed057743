package catalog

import (
	"container/list"
	"crypto/sha1" //nolint:gosec // the protocol names scripts by it
	"encoding/hex"
	"sync/atomic"

	"shoal/internal/replication/replog"
)

// The oldest Evictable scripts go when there are more than this, and likewise the
// Local ones. A replica evicts as its master did, since it adds in the same order.
const (
	MaxEvictable      = 5000
	maxEvictableBytes = 16 << 20
)

// EvictableLoad is how LOAD is spelled in the SCRIPT LOAD of an Evictable script.
// Redis takes it for any other.
const EvictableLoad = "LoaD"

// ID is the SHA-1 of a script's source.
type ID [sha1.Size]byte

// IDOf returns the ID of a source.
func IDOf(source []byte) ID { return sha1.Sum(source) } //nolint:gosec // see the import

// ParseID reads an ID in either letter case.
func ParseID(text []byte) (id ID, ok bool) {
	if len(text) != 2*len(id) {
		return id, false
	}
	_, err := hex.Decode(id[:], text)
	return id, err == nil
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Kind says how firmly a script is held. A higher one replaces a lower.
type Kind uint8

// The kinds.
const (
	// Local scripts are not in the log: a client gave them to a replica.
	Local Kind = iota
	// Evictable scripts came with EVAL.
	Evictable
	// Loaded scripts came with SCRIPT LOAD, and stay until SCRIPT FLUSH.
	Loaded
	kinds
)

// Script does not change once it is in a catalog, but for Compiled.
type Script struct {
	ID     ID
	Source string
	Kind   Kind
	// Logged is where the log ended after the script's record.
	Logged replog.Position
	// Compiled is for whoever runs the script.
	Compiled atomic.Value

	serial Cursor
	place  *list.Element
}

// NewScript returns a script that is in no catalog.
func NewScript(source []byte, kind Kind) *Script {
	return &Script{ID: IDOf(source), Source: string(source), Kind: kind}
}

// Command returns the command that adds the script.
func (s *Script) Command() []string {
	if s.Kind == Loaded {
		return []string{"SCRIPT", "LOAD", s.Source}
	}
	return []string{"SCRIPT", EvictableLoad, s.Source}
}

// shelf lists the scripts of one kind, the oldest first.
type shelf struct {
	list.List
	bytes int
}

func scriptAt(e *list.Element) *Script { return e.Value.(*Script) } //nolint:forcetypeassert // a shelf holds only scripts

// Script returns the script with that ID, or nil.
func (c *Catalog) Script(id ID) *Script {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.scripts[id]
}

// Add takes a new Script, unless the catalog holds its source as firmly.
func (c *Catalog) Add(s *Script, logged replog.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.scripts[s.ID]; old != nil && old.Kind >= s.Kind {
		return
	} else if old != nil {
		c.remove(old)
	}
	if c.scripts == nil {
		c.scripts = map[ID]*Script{}
	}
	shelf := &c.shelves[s.Kind]
	s.Logged, s.serial, s.place = logged, Cursor(c.serial.Add(1)), shelf.PushBack(s)
	c.scripts[s.ID] = s
	shelf.bytes += len(s.Source)
	for s.Kind != Loaded && shelf.Len() > 1 && (shelf.Len() > MaxEvictable || shelf.bytes > maxEvictableBytes) {
		c.remove(scriptAt(shelf.Front()))
		c.evicted++
	}
}

func (c *Catalog) remove(s *Script) {
	shelf := &c.shelves[s.Kind]
	shelf.Remove(s.place)
	shelf.bytes -= len(s.Source)
	delete(c.scripts, s.ID)
}

// FlushScripts removes the scripts of some kinds.
func (c *Catalog) FlushScripts(which ...Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kind := range which {
		for shelf := &c.shelves[kind]; shelf.Len() > 0; {
			c.remove(scriptAt(shelf.Front()))
		}
	}
}

// Usage counts the scripts, and the bytes of their sources.
type Usage struct{ Scripts, Bytes, Evicted int64 }

// Usage returns the present counts.
func (c *Catalog) Usage() Usage {
	c.mu.RLock()
	defer c.mu.RUnlock()
	u := Usage{Scripts: int64(len(c.scripts)), Evicted: c.evicted}
	for i := range c.shelves {
		u.Bytes += int64(c.shelves[i].bytes)
	}
	return u
}
