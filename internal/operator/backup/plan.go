package backup

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/backup/moment"
	"shoal/internal/operator/feed"
	"shoal/internal/topology"
	"shoal/slots"
	"shoal/storage"
)

// keyFilterBits sizes a keyFilter at 8 MiB.
const keyFilterBits = 1 << 26

// A keyFilter is a set of names in fixed memory. It may claim to have one that it
// was not given, the more often the fuller it is, but then always does.
type keyFilter struct {
	seed maphash.Seed
	bits []byte
}

func newKeyFilter() keyFilter { return keyFilter{maphash.MakeSeed(), make([]byte, keyFilterBits/8)} }

func (f keyFilter) place(key []byte) (cell *byte, bit byte) {
	hash := maphash.Bytes(f.seed, key) % keyFilterBits
	return &f.bits[hash/8], 1 << (hash % 8)
}

func (f keyFilter) add(key []byte) {
	cell, bit := f.place(key)
	*cell |= bit
}

func (f keyFilter) has(key []byte) bool {
	cell, bit := f.place(key)
	return *cell&bit != 0
}

// A plan says how a chain gives the data of one moment. A key that no change
// touches goes straight from its snapshot to its place. The others are staged.
type plan struct {
	chain  *history.Chain
	until  time.Time
	choice choice

	// parts are the last snapshots of each slot.
	parts   []*part
	shared  history.Shared
	changes int64
	highest database.ID
	// held says that an import wrote to the source.
	held bool

	// touched has the keys that changes name, in whichever database. flushed has the slots
	// that a flush or a swap names, by database, and flushedAll those of all databases.
	touched    keyFilter
	flushed    map[database.ID]topology.SlotSet
	flushedAll topology.SlotSet
	// linked has the keys of commands that may carry data from one to another.
	// They are needed if entangled, which means that one of them is chosen.
	linked    keyFilter
	entangled bool
}

func newPlan(chain *history.Chain, until time.Time, c choice) *plan {
	return &plan{chain: chain, until: until, choice: c, touched: newKeyFilter(), linked: newKeyFilter(), flushed: map[database.ID]topology.SlotSet{}}
}

func partOf(chain *history.Chain, s history.Snapshot) *part {
	return &part{path: filepath.Join(chain.Path, s.File), size: s.Bytes, wanted: s.Slots, sha256: s.SHA256, compressed: true}
}

// walk shows v what makes up the moment.
func (p *plan) walk(ctx context.Context, v history.Visitor) error {
	visit, reached := v.Change, false
	v.Change = func(change *feed.Change) error {
		if change.Time.After(p.until) {
			return nil
		}
		return visit(change)
	}
	v.Whole = func(span history.Span) bool {
		reached = span.Has(p.until)
		return reached
	}
	if err := p.chain.Read(ctx, v); err != nil || reached {
		return err
	}
	return fmt.Errorf("%s does not have %s", p.chain.Path, moment.Format(p.until))
}

func (p *plan) read(ctx context.Context) error {
	err := p.walk(ctx, history.Visitor{
		Change: func(change *feed.Change) error {
			p.changes++
			for i := range change.Commands {
				p.note(&change.Commands[i])
			}
			return nil
		},
		Snapshot: func(s history.Snapshot) error {
			for _, earlier := range p.parts {
				earlier.wanted = earlier.wanted.Minus(s.Slots)
			}
			p.parts = append(p.parts, partOf(p.chain, s))
			return nil
		},
		Shared: func(s history.Shared) {
			if p.shared.Time.IsZero() || !s.Time.After(p.until) {
				p.shared = s
			}
		},
	})
	p.parts = slices.DeleteFunc(p.parts, func(replaced *part) bool { return len(replaced.wanted) == 0 })
	return err
}

func (p *plan) note(c *feed.Command) {
	switch c.Kind {
	case feed.OnKeys:
		links := len(c.Keys) > 1 && !isKeyByKey(c.Args[0])
		for _, key := range c.Keys {
			chosen := p.choice.matches(key)
			if p.touched.add(key); chosen {
				p.highest = max(p.highest, c.DB)
			}
			if p.held = p.held || isImports(key); links && p.choice.match != "" {
				p.linked.add(key)
				p.entangled = p.entangled || chosen
			}
		}
	case feed.FlushDB:
		p.flushed[c.DB] = p.flushed[c.DB].Union(c.Slots)
	case feed.FlushAll, feed.SwapDB:
		p.flushedAll = p.flushedAll.Union(c.Slots)
	case feed.OnCatalog:
	}
}

// isKeyByKey reports whether a command treats each of its keys regardless of the others.
func isKeyByKey(name []byte) bool {
	return slices.ContainsFunc([]string{"DEL", "UNLINK", "MSET"}, func(known string) bool { return bytes.EqualFold(name, []byte(known)) })
}

// needs reports whether the chosen keys may depend on a key. None depends on an earlier restore's own.
func (p *plan) needs(key []byte) bool {
	return !isRestores(key) && (p.choice.matches(key) || p.entangled && p.linked.has(key))
}

// touches reports whether a change may bear on a key of a snapshot.
func (p *plan) touches(r storage.Record) bool {
	slot := slots.Of(r.Key)
	return p.touched.has(r.Key) || p.flushedAll.Has(slot) || p.flushed[r.DB].Has(slot)
}
