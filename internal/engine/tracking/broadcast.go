package tracking

import (
	"maps"
	"slices"
	"sync/atomic"
)

// prefixes finds who follows a key, in one lookup for each length of prefix.
type prefixes struct {
	inUse     atomic.Bool
	followers map[string]*followers
	perLength map[int]int
	lengths   []int // ascending
}

type followers struct {
	prefix   string
	trackers map[*Tracker]struct{}
}

func (p *prefixes) add(r *Tracker, names []string) {
	if p.followers == nil {
		p.followers, p.perLength = map[string]*followers{}, map[int]int{}
	}
	for _, name := range names {
		if p.followers[name] == nil {
			p.followers[name] = &followers{name, map[*Tracker]struct{}{}}
			p.perLength[len(name)]++
		}
		p.followers[name].trackers[r] = struct{}{}
	}
	p.publish()
}

func (p *prefixes) remove(r *Tracker, names []string) {
	for _, name := range names {
		if delete(p.followers[name].trackers, r); len(p.followers[name].trackers) > 0 {
			continue
		}
		delete(p.followers, name)
		if p.perLength[len(name)]--; p.perLength[len(name)] == 0 {
			delete(p.perLength, len(name))
		}
	}
	p.publish()
}

func (p *prefixes) publish() {
	p.lengths = slices.Sorted(maps.Keys(p.perLength))
	p.inUse.Store(len(p.lengths) > 0)
}

func (t *Table) eachPrefix(key []byte, visit func(prefix string)) {
	if !t.prefixes.inUse.Load() {
		return
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, length := range t.prefixes.lengths {
		if length > len(key) {
			break
		}
		if f := t.prefixes.followers[string(key[:length])]; f != nil {
			visit(f.prefix)
		}
	}
}

// Broadcasts reports whether anybody follows a prefix of the key.
func (t *Table) Broadcasts(key []byte) (followed bool) {
	t.eachPrefix(key, func(string) { followed = true })
	return followed
}

// Batch gathers changed keys, so that a prefix's followers get one message for
// many. It belongs to one goroutine.
type Batch struct {
	table *Table
	// changed holds, by prefix and key, the one tracker that changed the key, or nil.
	changed map[string]map[string]*Tracker
}

func (t *Table) gather(key []byte, writer *Tracker, b *Batch) {
	t.eachPrefix(key, func(prefix string) {
		if b.table == nil {
			b.table, b.changed = t, map[string]map[string]*Tracker{}
		}
		keys := b.changed[prefix]
		if keys == nil {
			keys = map[string]*Tracker{}
			b.changed[prefix] = keys
		}
		if earlier, again := keys[string(key)]; !again {
			keys[string(key)] = writer
		} else if earlier != writer {
			keys[string(key)] = nil
		}
	})
}

// Send tells the followers, and empties the batch.
func (b *Batch) Send() {
	if b.table != nil {
		b.send()
	}
}

func (b *Batch) send() {
	b.table.mu.RLock()
	defer b.table.mu.RUnlock()
	for _, prefix := range slices.Sorted(maps.Keys(b.changed)) {
		f, writers := b.table.prefixes.followers[prefix], b.changed[prefix]
		if f == nil {
			continue
		}
		all := slices.Sorted(maps.Keys(writers))
		for tracker := range f.trackers {
			o, keys := tracker.Options(), all
			if o.NoLoop {
				keys = slices.DeleteFunc(slices.Clone(all), func(key string) bool { return writers[key] == tracker })
			}
			if len(keys) > 0 {
				o.Invalidate(keys)
			}
		}
	}
	*b = Batch{}
}
