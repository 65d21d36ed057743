package zsetcmd

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"shoal/internal/commands/ordered"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

func combineCommands() []*engine.Spec {
	sources := []engine.KeySpec{engine.CountedKeys(1, keyRead)}
	both := func(name string, op operation, what string) []*engine.Spec {
		return []*engine.Spec{{
			Name: name, Arity: -3, Flags: engine.ReadOnly, Keys: sources,
			Summary: "Returns the members " + what + ".",
			Run:     combination{operation: op}.run, Split: combination{operation: op}.split,
		}, {
			Name: name + "STORE", Arity: -4, Flags: growing, Keys: []engine.KeySpec{engine.Key(1, keyReplaced), engine.CountedKeys(2, keyRead)},
			Summary: "Stores the result of " + name + ".",
			Run:     combination{operation: op, stores: true}.run, Split: combination{operation: op, stores: true}.split,
		}}
	}
	return slices.Concat(
		both("ZUNION", union, "that are in any of several sorted sets"),
		both("ZINTER", intersection, "that are in all of several sorted sets"),
		both("ZDIFF", difference, "of a sorted set that are in none of the others"),
		[]*engine.Spec{{
			Name: "ZINTERCARD", Arity: -3, Flags: engine.ReadOnly, Keys: sources,
			Summary: "Counts the result of ZINTER.",
			Run:     combination{operation: overlap}.run, Split: combination{operation: overlap}.split,
		}})
}

type operation uint8

const (
	union operation = iota
	intersection
	difference
	overlap // the size of the intersection
)

// combination is what ZUNION or one of its relatives asks for.
type combination struct {
	operation          operation
	stores, withScores bool
	sources            []source
	aggregate          aggregate
	limit              int
	// sizes, if set, are those of the sets that the sources stand in for.
	sizes map[string]int
}

func (k *combination) parse(c *engine.Call) error {
	first := 2
	if k.stores {
		first = 3
	}
	switch n, err := c.Int(first - 1); {
	case err != nil:
		return err
	case n < 1:
		return fmt.Errorf("at least 1 input key is needed for '%s' command", c.Spec.FullName())
	case n > int64(len(c.Args)-first):
		return engine.ErrSyntax
	default:
		k.sources = make([]source, n)
	}
	for i := range k.sources {
		if err := k.sources[i].open(c, c.Args[first+i]); err != nil {
			return err
		} else if k.sizes != nil {
			k.sources[i].size = k.sizes[string(c.Args[first+i])]
		}
	}
	return k.parseOptions(c, first+len(k.sources))
}

func (k *combination) parseOptions(c *engine.Call, from int) (err error) {
	scored := k.operation == union || k.operation == intersection
	for i := from; i < len(c.Args) && err == nil; i++ {
		switch left := len(c.Args) - i - 1; {
		case scored && left >= len(k.sources) && c.Is(i, "WEIGHTS"):
			err = k.parseWeights(c, c.Args[i+1:])
			i += len(k.sources)
		case scored && left > 0 && c.Is(i, "AGGREGATE"):
			i++
			k.aggregate, err = parseAggregate(c, i)
		case k.operation != overlap && !k.stores && c.Is(i, "WITHSCORES"):
			k.withScores = true
		case k.operation == overlap && left > 0 && c.Is(i, "LIMIT"):
			i++
			k.limit, err = ordered.AtLeast(c, i, 0, "ERR LIMIT can't be negative")
		default:
			return engine.ErrSyntax
		}
	}
	return err
}

func (k *combination) parseWeights(c *engine.Call, args [][]byte) error {
	for i := range k.sources {
		var ok bool
		if k.sources[i].weight, ok = zset.ReadScore(args[i], c.Replaying()); !ok {
			return engine.Error("ERR weight value is not a float")
		}
	}
	return nil
}

func (k combination) run(c *engine.Call) error {
	if err := k.parse(c); err != nil {
		return err
	}
	if k.operation != difference {
		// The order decides the cost of an intersection, and how a sum is rounded.
		slices.SortStableFunc(k.sources, func(a, b source) int { return a.size - b.size })
	}
	var entries []Entry
	switch k.operation {
	case union:
		entries = unite(k.sources, k.aggregate)
	case intersection:
		for member, score := range intersect(k.sources, k.aggregate) {
			entries = append(entries, Entry{bytes.Clone(member), score})
		}
	case difference:
		entries = subtract(k.sources[0], k.sources[1:])
	case overlap:
		n := 0
		for range intersect(k.sources, k.aggregate) {
			if n++; n == k.limit {
				break
			}
		}
		c.Reply.Count(n)
		return nil
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		if a.Score != b.Score {
			return cmp.Compare(a.Score, b.Score)
		}
		return bytes.Compare(a.Member, b.Member)
	})
	if k.stores {
		Store(c, ownEvent(c), c.Args[1], len(entries), Each(entries))
		if k.aggregate == tally {
			LogStored(c, c.Args[1], entries)
		}
		return nil
	}
	l := layoutOf(c, k.withScores)
	l.announce(c, len(entries))
	for _, e := range entries {
		l.write(c, e.Member, e.Score)
	}
	return nil
}
