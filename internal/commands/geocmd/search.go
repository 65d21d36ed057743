package geocmd

import (
	"cmp"
	"slices"
	"sync"

	"shoal/internal/commands/zsetcmd"
	"shoal/internal/data/geo"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

func searchCommands() []*engine.Spec {
	const keyReplaced = engine.OW | engine.Updates
	radius := func(name string, f form, arity int, center string) []*engine.Spec {
		target := func(word string) engine.KeySpec {
			return engine.KeySpec{Access: keyReplaced, Index: arity, Keyword: word}
		}
		return []*engine.Spec{{
			Name: name, Arity: -arity, Flags: growing, Run: query{form: f, mayStore: true}.run, Split: splitStore,
			Keys:     []engine.KeySpec{engine.Key(1, keyRead), target("STORE"), target("STOREDIST")},
			FindKeys: func(dst, args [][]byte) [][]byte { return appendTarget(append(dst, args[1]), args[arity:]) },
			Summary:  "Returns or stores the places within a distance of " + center + ".",
		}, {
			Name: name + "_RO", Arity: -arity, Flags: engine.ReadOnly, Keys: engine.FirstKey(keyRead), Run: query{form: f}.run,
			Summary: name + " that cannot store.",
		}}
	}
	return slices.Concat(radius("GEORADIUS", aroundPoint, 6, "a point"), radius("GEORADIUSBYMEMBER", aroundMember, 5, "a member"), []*engine.Spec{{
		Name: "GEOSEARCH", Arity: -7, Flags: engine.ReadOnly, Keys: engine.FirstKey(keyRead), Run: query{form: general}.run,
		Summary: "Returns the places in a circle, a rectangle or a polygon.",
	}, {
		Name: "GEOSEARCHSTORE", Arity: -8, Flags: growing, Keys: []engine.KeySpec{engine.Key(1, keyReplaced), engine.Key(2, keyRead)},
		Summary: "Stores the result of GEOSEARCH.", Run: query{form: general, mayStore: true}.run, Split: splitStore,
	}})
}

// appendTarget appends the key to store at. If the options name several, the last counts.
func appendTarget(keys, options [][]byte) [][]byte {
	n := len(keys)
	for i := 0; i+1 < len(options); i++ {
		if isStore(options[i]) {
			i++
			keys = append(keys[:n], options[i])
		}
	}
	return keys
}

// hit is a place that was found.
type hit struct {
	zsetcmd.Entry
	meters float64
}

// findings is the memory of a search, which is kept for the next unless it has grown past maxKeptNames or maxKeptHits.
type findings struct {
	hits  []hit
	names []byte
}

const maxKeptNames, maxKeptHits = 64 << 10, 4 << 10

var spareFindings = sync.Pool{New: func() any { return new(findings) }}

func (f *findings) release() {
	if cap(f.names) <= maxKeptNames && cap(f.hits) <= maxKeptHits {
		f.hits, f.names = f.hits[:0], f.names[:0]
		spareFindings.Put(f)
	}
}

func (q query) run(c *engine.Call) (err error) {
	source := 1
	if q.form == general && q.mayStore {
		source, q.stores, q.target = 2, true, c.Args[1]
	}
	if q.places, err = zsetcmd.Read(c, c.Args[source]); err != nil {
		return err
	}
	if err := q.parse(c, source); err != nil {
		return err
	}
	found, _ := spareFindings.Get().(*findings)
	defer found.release()
	q.search(found)
	hits := found.hits
	if q.count > 0 && q.direction == 0 && !q.anyWillDo {
		q.direction = 1
	}
	if q.direction != 0 {
		slices.SortStableFunc(hits, func(a, b hit) int { return q.direction * cmp.Compare(a.meters, b.meters) })
	}
	if q.count > 0 {
		hits = hits[:min(q.count, len(hits))]
	}
	if q.stores {
		q.store(c, hits)
	} else {
		q.reply(c, hits)
	}
	return nil
}

func (q *query) search(f *findings) {
	for _, span := range q.area.Cover(new([geo.MaxSpans]geo.Span)) {
		start, n := q.places.Between(zset.Before(span.Low), zset.Before(span.High))
		for member, score := range q.places.Range(start, n, false) {
			if meters, inside := q.area.Contains(geo.PointOf(score)); inside {
				f.names = append(f.names, member...)
				f.hits = append(f.hits, hit{zsetcmd.Entry{Member: f.names[len(f.names)-len(member):], Score: score}, meters})
			}
			if q.anyWillDo && len(f.hits) == q.count {
				return
			}
		}
	}
}

func (q *query) store(c *engine.Call, hits []hit) {
	entries := make([]zsetcmd.Entry, len(hits))
	for i, h := range hits {
		if entries[i] = h.Entry; q.storesDistance {
			entries[i].Score = h.meters / q.unit
		}
	}
	event := onRadiusStore
	if q.form == general {
		event = onSearchStore
	}
	zsetcmd.Store(c, event, q.target, len(entries), zsetcmd.Each(entries))
	if q.area.Vertices != nil {
		zsetcmd.LogStored(c, q.target, entries)
	}
}

func (q *query) reply(c *engine.Call, hits []hit) {
	c.Reply.Array(len(hits))
	details := q.details()
	for _, h := range hits {
		if details > 0 {
			c.Reply.Array(1 + details)
		}
		if c.Reply.Bulk(h.Member); q.withDistance {
			writeDistance(c, h.meters/q.unit)
		}
		if q.withHash {
			c.Reply.Int(int64(h.Score))
		}
		if q.withPoint {
			writePoint(c, geo.PointOf(h.Score))
		}
	}
}
