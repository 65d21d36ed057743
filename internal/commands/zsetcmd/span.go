package zsetcmd

import (
	"shoal/internal/commands/ordered"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

// scale is what the ends of a range are given in.
type scale uint8

const (
	byRank scale = iota
	byScore
	byName
)

// span is a range of members, as a command gave it.
type span struct {
	scale       scale
	first, last int64
	low, high   zset.Bound
}

// parse reads the ends from two arguments.
func (r *span) parse(c *engine.Call, low, high int) (err error) {
	parse := func(text []byte, high bool) (zset.Bound, bool) {
		return zset.ParseScoreBound(text, high, c.Replaying())
	}
	refusal := engine.Error("ERR min or max is not a float")
	switch r.scale {
	case byRank:
		if r.first, err = c.Int(low); err == nil {
			r.last, err = c.Int(high)
		}
		return err
	case byName:
		parse, refusal = zset.ParseNameBound, "ERR min or max not valid string range item"
	case byScore:
	}
	var lowOK, highOK bool
	r.low, lowOK = parse(c.Args[low], false)
	if r.high, highOK = parse(c.Args[high], true); !lowOK || !highOK {
		return refusal
	}
	return nil
}

// within returns the rank of the span's first member, and their number.
func (r *span) within(s *zset.Set) (start, n int) {
	if r.scale == byRank {
		return ordered.Clamp(r.first, r.last, s.Len())
	}
	return s.Between(r.low, r.high)
}
