package filtercmd

import (
	"errors"
	"fmt"

	"shoal/internal/data/filter"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

var cuckoo = kind[*filter.Cuckoo]{
	valueType: value.Cuckoo, prefix: "CF.", noun: "cuckoo filter", onLoad: event("cf.loadchunk"),
	chunks: chunkDialect{
		badScanCursor: "Invalid position", badLoadCursor: "Invalid position",
		badHeader: "Invalid header", badChunk: "Couldn't load chunk!", endsWithNull: true,
	},
}

var cuckooDefaults = filter.CuckooOptions{Buckets: 512, BucketSize: 2, Iterations: 20, Expansion: 1}

var (
	onCuckooReserve = event("cf.reserve")
	onCuckooAdd     = event("cf.add")
	onCuckooDelete  = event("cf.del")
	onCuckooCompact = event("cf.compact")
)

func cuckooCommands() []*engine.Spec {
	return []*engine.Spec{
		{
			Name: "CF.RESERVE", Arity: -3, Flags: grows | engine.Fast, Keys: insertsKey, Run: cuckooReserve,
			Summary: "Creates a cuckoo filter with a capacity.",
		},
		{
			Name: "CF.ADD", Arity: 3, Flags: grows | engine.Fast, Keys: insertsKey, Run: addition{}.one,
			Summary: "Adds an item to a cuckoo filter, which it creates if need be.",
		},
		{
			Name: "CF.ADDNX", Arity: 3, Flags: grows | engine.Fast, Keys: addsToKey, Run: addition{onlyNew: true}.one,
			Summary: "Adds an item to a cuckoo filter unless it seems to be there.",
		},
		{
			Name: "CF.INSERT", Arity: -4, Flags: grows | engine.Fast, Keys: insertsKey, Run: addition{}.several,
			Summary: "Adds items to a cuckoo filter, with options for creating it.",
		},
		{
			Name: "CF.INSERTNX", Arity: -4, Flags: grows | engine.Fast, Keys: addsToKey, Run: addition{onlyNew: true}.several,
			Summary: "Adds to a cuckoo filter the items that do not seem to be there.",
		},
		{
			Name: "CF.COUNT", Arity: 3, Flags: looks, Keys: readsKey, Run: cuckooCount,
			Summary: "Estimates how many copies of an item a cuckoo filter holds.",
		},
		{
			Name: "CF.DEL", Arity: 3, Flags: engine.Write | engine.Fast, Run: cuckooDelete,
			Keys:    engine.FirstKey(engine.RW | engine.Reads | engine.Deletes),
			Summary: "Removes one copy of an item from a cuckoo filter.",
		},
		{
			Name: "CF.COMPACT", Arity: 2, Flags: engine.Write | engine.OffLoop, Run: cuckooCompact,
			Keys:    engine.FirstKey(engine.RW | engine.Updates),
			Summary: "Frees the sub-filters of a cuckoo filter that deletions have made needless.",
		},
	}
}

func cuckooReserve(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return wrongArity(c)
	}
	capacity, err := c.Int(2)
	if err != nil {
		return errCapacity
	}
	o := cuckooDefaults
	option := func(name string, arg []byte, low, high int64) (int, error) {
		return bounded{low, high, engine.Error("Couldn't parse " + name), name + ": value must be in the range [%d, %d]"}.parse(arg)
	}
	for i := 3; i < len(c.Args); i += 2 {
		switch arg := c.Args[i+1]; {
		case c.Is(i, "BUCKETSIZE"):
			o.BucketSize, err = option("BUCKETSIZE", arg, 1, filter.MaxBucketSize)
		case c.Is(i, "MAXITERATIONS"):
			o.Iterations, err = option("MAXITERATIONS", arg, 1, filter.MaxIterations)
		case c.Is(i, "EXPANSION"):
			o.Expansion, err = option("EXPANSION", arg, 0, filter.MaxExpansion)
		default:
			err = errUnknown
		}
		if err != nil {
			return err
		}
	}
	if o.Buckets, err = bucketsFor(capacity, o.BucketSize, "2 * BUCKETSIZE"); err != nil {
		return err
	}
	return cuckoo.reserve(c, onCuckooReserve, func(heap *value.Heap) (filter.Filter, error) { return filter.NewCuckoo(heap, o) })
}

// bucketsFor refuses a capacity with an error in which least spells the lowest.
func bucketsFor(capacity int64, bucketSize int, least string) (int, error) {
	if capacity < 2*int64(bucketSize) || capacity > filter.MaxCapacity {
		return 0, engine.Error(fmt.Sprintf("Capacity must be in the range [%s, %d]", least, filter.MaxCapacity))
	}
	return int(capacity) / bucketSize, nil
}

type addition struct{ onlyNew bool }

// add tells report what became of each item. From the first that has no room, none is added.
func (a addition) add(c *engine.Call, o filter.CuckooOptions, mayCreate bool, items [][]byte, report func(added bool, err error)) error {
	f, v, err := cuckoo.editOrMake(c, mayCreate, func(heap *value.Heap) (*filter.Cuckoo, error) { return filter.NewCuckoo(heap, o) })
	if err != nil {
		return err
	}
	changed, skipped := false, 0
	for _, item := range items {
		switch {
		case skipped > 0:
			skipped++
			report(false, filter.ErrRoom)
		case a.onlyNew && f.Has(item):
			report(false, nil)
		default:
			err := f.Add(item, room(c))
			if changed = changed || err == nil; errors.Is(err, filter.ErrRoom) {
				skipped++
			}
			report(err == nil, err)
		}
	}
	if changed { // as a new filter always is, by its first item
		save(c, v, onCuckooAdd)
		logWithout(c, skipped)
	}
	return nil
}

func (a addition) one(c *engine.Call) (refusal error) {
	err := a.add(c, cuckooDefaults, true, c.Args[2:], func(added bool, err error) {
		c.Reply.Bool(added)
		refusal = err
	})
	switch {
	case err != nil:
		return err
	case errors.Is(refusal, filter.ErrFull):
		return engine.Error("Filter is full")
	case errors.Is(refusal, filter.ErrTables):
		return engine.Error("Maximum expansions reached")
	}
	return refusal
}

func (a addition) several(c *engine.Call) error {
	o, mayCreate := cuckooDefaults, true
	items, err := itemsAfterOptions(c, func(word, next []byte) (usedNext bool, err error) {
		switch capacity, ok := resp.ParseInt(next); {
		case engine.Is(word, "NOCREATE"):
			mayCreate = false
			return false, nil
		case !engine.Is(word, "CAPACITY"):
			err = errUnknown
		case !ok:
			err = errCapacity
		default:
			o.Buckets, err = bucketsFor(capacity, o.BucketSize, "cf-bucket-size * 2")
		}
		return true, err
	})
	if err != nil {
		return err
	}
	c.Reply.Array(len(items))
	return a.add(c, o, mayCreate, items, func(added bool, err error) {
		switch {
		case c.Reply.RESP3 && !a.onlyNew:
			c.Reply.Bool(added)
		case err != nil:
			c.Reply.Int(-1)
		default:
			c.Reply.Flag(added)
		}
	})
}

func cuckooCount(c *engine.Call) error {
	count := 0
	if f, err := cuckoo.read(c); err == nil {
		count = f.Count(c.Args[2])
	}
	c.Reply.Count(count)
	return nil
}

func cuckooDelete(c *engine.Call) error {
	f, v, err := cuckoo.edit(c)
	if err != nil {
		return engine.Error("Not found")
	}
	found := f.Delete(c.Args[2])
	if found {
		save(c, v, onCuckooDelete)
	}
	c.Reply.Bool(found)
	return nil
}

func cuckooCompact(c *engine.Call) error {
	f, v, err := cuckoo.edit(c)
	if err != nil {
		return engine.Error("Cuckoo filter was not found")
	}
	f.Shrink()
	save(c, v, onCuckooCompact)
	return c.OK()
}
