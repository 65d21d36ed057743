package activity

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/slots"
)

const (
	// A key can be in any of the ways of one set, and takes the coldest one's place.
	hotSets, hotWays = 128, 8
	// Rates cover the present period and the one before.
	hotPeriod = 5 * time.Second
	// leastSamples keeps a key that was sampled once or twice by chance from looking hot.
	leastSamples = 3
)

// HotKey is a key's recent load.
type HotKey struct {
	Key  string
	Cut  Cut
	DB   database.ID
	Slot slots.Slot
	// PerSecond counts the commands that name it, and BytesPerSecond their requests and replies.
	PerSecond, WritesPerSecond, BytesPerSecond float64
	// Share is its part of the node's accesses to keys, from 0 to 1.
	Share float64
}

// Access is a sampled use of a key.
type Access struct {
	Key   []byte
	DB    database.ID
	Write bool
	Bytes int
	// Weight is how many uses it stands for.
	Weight int64
}

// HotKeys finds the most used keys in a stream of samples, in fixed memory. A
// key is counted only while it has a place, so its rate errs on the low side.
type HotKeys struct {
	mu     sync.Mutex
	seed   maphash.Seed
	since  time.Time
	period int64
	// totals and a candidate's usage have the present period first.
	totals [2]int64
	sets   *[hotSets]hotSet // nil until the first sample
}

// hotSet keeps apart what a search reads, so that a cold key costs few cache misses.
type hotSet struct {
	hashes     [hotWays]uint64
	uses       [hotWays]int64 // in both periods
	candidates [hotWays]candidate
}

type candidate struct {
	name  []byte
	cut   Cut
	db    database.ID
	slot  slots.Slot
	usage [2]usage
}

type usage struct{ samples, uses, writes, bytes int64 }

func (h *HotKeys) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.totals, h.sets = [2]int64{}, nil
}

// advance moves on to the period of now.
func (h *HotKeys) advance(now time.Time) {
	period := int64(now.Sub(h.since) / hotPeriod)
	switch {
	case period <= h.period:
		return
	case period > h.period+1 || h.totals[0] == 0:
		h.totals, h.sets = [2]int64{}, nil
	default:
		h.totals = [2]int64{0, h.totals[0]}
		for i := range h.sets {
			set := &h.sets[i]
			for way := range set.candidates {
				c := &set.candidates[way]
				c.usage, set.uses[way] = [2]usage{1: c.usage[0]}, c.usage[0].uses
			}
		}
	}
	h.period = period
}

// Record counts a sample.
func (h *HotKeys) Record(a Access, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.advance(now); h.sets == nil { // The idle time before does not water the rates down.
		h.sets, h.seed, h.since, h.period = new([hotSets]hotSet), maphash.MakeSeed(), now, 0
	}
	hash := maphash.Bytes(h.seed, a.Key) + uint64(a.DB)
	set := &h.sets[hash%hotSets]
	way := slices.Index(set.hashes[:], hash)
	if way < 0 {
		way = slices.Index(set.uses[:], slices.Min(set.uses[:]))
		c := &set.candidates[way]
		name, cut := CutName(a.Key)
		*c = candidate{name: append(c.name[:0], name...), cut: cut, db: a.DB, slot: slots.Of(a.Key)}
		set.hashes[way], set.uses[way] = hash, 0
	}
	h.totals[0] += a.Weight
	set.uses[way] += a.Weight
	u := &set.candidates[way].usage[0]
	u.samples, u.uses, u.bytes = u.samples+1, u.uses+a.Weight, u.bytes+a.Weight*int64(a.Bytes)
	if a.Write {
		u.writes += a.Weight
	}
}

// Top returns up to n keys by their use over the last 5 to 10 seconds, the hottest first.
func (h *HotKeys) Top(n int, now time.Time) []HotKey {
	hot := h.all(now)
	slices.SortFunc(hot, func(a, b HotKey) int {
		return cmp.Or(cmp.Compare(b.PerSecond, a.PerSecond), strings.Compare(a.Key, b.Key), cmp.Compare(a.DB, b.DB))
	})
	return hot[:min(n, len(hot))]
}

func (h *HotKeys) all(now time.Time) (hot []HotKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.advance(now); h.sets == nil {
		return nil
	}
	seconds := max(time.Second, now.Sub(h.since)-time.Duration(max(0, h.period-1))*hotPeriod).Seconds()
	for i := range h.sets {
		for way, uses := range h.sets[i].uses {
			c := &h.sets[i].candidates[way]
			now, before := c.usage[0], c.usage[1]
			if samples := now.samples + before.samples; samples >= leastSamples || samples > 0 && samples == uses {
				hot = append(hot, HotKey{
					Key: string(c.name), Cut: c.cut, DB: c.db, Slot: c.slot, Share: float64(uses) / float64(h.totals[0]+h.totals[1]),
					PerSecond:       float64(uses) / seconds,
					WritesPerSecond: float64(now.writes+before.writes) / seconds,
					BytesPerSecond:  float64(now.bytes+before.bytes) / seconds,
				})
			}
		}
	}
	return hot
}
