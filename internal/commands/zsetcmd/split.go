package zsetcmd

import (
	"slices"

	"shoal/internal/commands/members"
	"shoal/internal/commands/ordered"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

var (
	splitWaitingPop = ordered.SplitWaitingPop("zset")
	splitMultiPop   = ordered.SplitMultiPop("zset", "MIN", "MAX")
)

func (k combination) split(c *engine.Call, s *engine.Steps) error {
	bound := members.Smallest
	switch k.operation {
	case union:
		return engine.Gather(c, s)
	case difference:
		bound = members.First
	case intersection, overlap:
	}
	operands, err := members.NarrowSources(c, s, bound, "ZCARD", "SCARD")
	if err != nil {
		return err
	}
	k.sizes = map[string]int{}
	for _, o := range operands {
		k.sizes[string(o.Key)] = o.Size
	}
	return s.Gather(k.run)
}

// splitRangeStore has the source's owner find the range.
func splitRangeStore(c *engine.Call, s *engine.Steps) error {
	q := query{general: true, stores: true}
	if err := q.parse(c, 2); err != nil {
		return err
	}
	read := readRange
	if q.scale == byName {
		read = readRangeOfNames
	}
	pairs := read(s, c.Args[2:])
	return s.Overwrite(c.Args[1], func(c *engine.Call) error {
		var entries []Entry
		texts, err := pairs()
		for pair := range slices.Chunk(texts, 2) {
			score, _ := zset.ParseScore(pair[1])
			entries = append(entries, Entry{pair[0], score})
		}
		if err == nil {
			Store(c, ownEvent(c), c.Args[1], len(entries), Each(entries))
		}
		return err
	})
}

// readRange sends ZRANGE. Once the steps have run, its result returns each member followed by its score.
func readRange(s *engine.Steps, args [][]byte) func() ([][]byte, error) {
	step := s.Send("ZRANGE", append(slices.Clip(args), []byte("WITHSCORES"))...)
	step.RESP3 = false
	return func() ([][]byte, error) { return members.Texts(step), engine.FirstError(step) }
}

// readRangeOfNames is readRange for BYLEX, which gives no scores.
func readRangeOfNames(s *engine.Steps, args [][]byte) func() ([][]byte, error) {
	step, scores := s.Send("ZRANGE", args...), new(engine.Step)
	err := s.Await(step)
	names := members.Texts(step)
	if len(names) > 0 {
		scores = s.Look("ZMSCORE", slices.Concat(args[:1], names)...)
	}
	return func() (pairs [][]byte, _ error) {
		for i, score := range members.Texts(scores) {
			pairs = append(pairs, names[i], score)
		}
		return pairs, err
	}
}
