package filtercmd

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"shoal/internal/data/filter"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

var bloom = kind[*filter.Bloom]{
	valueType: value.Bloom, prefix: "BF.", noun: "Bloom filter", onLoad: event("bf.loadchunk"),
	chunks: chunkDialect{
		badScanCursor: "Second argument must be numeric", badLoadCursor: "ERR Second argument must be numeric",
		badHeader: "ERR received bad data", badChunk: "ERR received bad data",
	},
}

// The defaults are not settings, since a replica must make the same filter from the same request.
var bloomDefaults = filter.BloomOptions{ErrorRate: 0.01, Capacity: 100, Expansion: 2}

var (
	onBloomReserve = event("bf.reserve")
	onBloomAdd     = event("bf.add")
)

func bloomCommands() []*engine.Spec {
	return []*engine.Spec{
		{
			Name: "BF.RESERVE", Arity: -4, Flags: grows | engine.Fast, Keys: insertsKey, Run: bloomReserve,
			Summary: "Creates a Bloom filter with an error rate and a capacity.",
		},
		{
			Name: "BF.ADD", Arity: 3, Flags: grows | engine.Fast, Keys: addsToKey,
			Summary: "Adds an item to a Bloom filter, which it creates if need be.",
			Run:     func(c *engine.Call) error { return bloomAdd(c, bloomDefaults, true, c.Args[2:], false) },
		},
		{
			Name: "BF.MADD", Arity: -3, Flags: grows | engine.Fast, Keys: addsToKey,
			Summary: "Adds items to a Bloom filter, which it creates if need be.",
			Run:     func(c *engine.Call) error { return bloomAdd(c, bloomDefaults, true, c.Args[2:], true) },
		},
		{
			Name: "BF.INSERT", Arity: -4, Flags: grows | engine.Fast, Keys: addsToKey, Run: bloomInsert,
			Summary: "Adds items to a Bloom filter, with options for creating it.",
		},
	}
}

func parseErrorRate(arg []byte, malformed, outside engine.Error) (float64, error) {
	rate, err := strconv.ParseFloat(string(arg), 64)
	switch {
	case err != nil || math.IsNaN(rate):
		return 0, malformed
	case rate <= 0 || rate >= 1:
		return 0, outside
	case rate < filter.MinErrorRate:
		return 0, fmt.Errorf("error rate must be at least %g", filter.MinErrorRate)
	}
	return min(rate, filter.MaxErrorRate), nil
}

func bloomReserve(c *engine.Call) (err error) {
	if len(c.Args) > 7 {
		return wrongArity(c)
	}
	o := bloomDefaults
	if o.ErrorRate, err = parseErrorRate(c.Args[2], "ERR bad error rate", "ERR error rate must be in the range (0.000000, 1.000000)"); err != nil {
		return err
	}
	if o.Capacity, err = (bounded{1, filter.MaxCapacity, "ERR bad capacity", "ERR capacity must be in the range [%d, %d]"}).parse(c.Args[3]); err != nil {
		return err
	}
	var fixed, expands bool
	for i := 4; i < len(c.Args) && err == nil; i++ {
		switch {
		case c.Is(i, "NONSCALING"):
			fixed = true
		case !c.Is(i, "EXPANSION"):
			err = errUnknown
		case i+1 == len(c.Args):
			err = engine.Error("ERR no expansion")
		default:
			i++
			o.Expansion, err = bounded{0, filter.MaxExpansion, "ERR bad expansion", "ERR expansion must be in the range [%d, %d]"}.parse(c.Args[i])
			expands = o.Expansion != 0
		}
	}
	switch {
	case err != nil:
		return err
	case fixed && expands:
		return engine.Error("Nonscaling filters cannot expand")
	case fixed:
		o.Expansion = 0
	}
	return bloom.reserve(c, onBloomReserve, func(heap *value.Heap) (filter.Filter, error) { return filter.NewBloom(heap, o) })
}

func bloomInsert(c *engine.Call) error {
	o, mayCreate, fixed := bloomDefaults, true, false
	items, err := itemsAfterOptions(c, func(word, next []byte) (usedNext bool, err error) {
		switch {
		case engine.Is(word, "NOCREATE"):
			mayCreate = false
			return false, nil
		case engine.Is(word, "NONSCALING"):
			fixed = true
			return false, nil
		case engine.Is(word, "ERROR"):
			o.ErrorRate, err = parseErrorRate(next, "Bad error rate", "Bad error rate")
		case engine.Is(word, "CAPACITY"):
			o.Capacity, err = bounded{low: 1, high: filter.MaxCapacity, malformed: errCapacity}.parse(next)
		case engine.Is(word, "EXPANSION"):
			o.Expansion, err = bounded{high: filter.MaxExpansion, malformed: "Bad expansion"}.parse(next)
		default:
			err = errUnknown
		}
		return true, err
	})
	if err != nil {
		return err
	}
	if fixed {
		o.Expansion = 0
	}
	return bloomAdd(c, o, mayCreate, items, true)
}

// bloomAdd stops at the first item that does not fit, whose error ends the array.
func bloomAdd(c *engine.Call, o filter.BloomOptions, mayCreate bool, items [][]byte, asArray bool) error {
	f, v, err := bloom.editOrMake(c, mayCreate, func(heap *value.Heap) (*filter.Bloom, error) { return filter.NewBloom(heap, o) })
	if err != nil {
		return err
	}
	start, replies, changed := c.Reply.Mark(), 0, false
	for ; replies < len(items) && err == nil; replies++ {
		var added bool
		if added, err = f.Add(items[replies], room(c)); errors.Is(err, filter.ErrFull) {
			err = engine.Error("ERR non scaling filter is full")
		}
		if changed = changed || added; err != nil {
			c.Reply.Error(engine.ErrorText(err))
		} else {
			c.Reply.Bool(added)
		}
	}
	if changed { // as a new filter always is, by its first item
		if save(c, v, onBloomAdd); errors.Is(err, filter.ErrRoom) {
			logWithout(c, len(items)-replies+1)
		}
	}
	if !asArray {
		return err
	}
	c.Reply.ArrayAt(start, replies)
	return nil
}
