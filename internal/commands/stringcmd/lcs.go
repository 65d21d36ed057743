package stringcmd

import (
	"cmp"
	"slices"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// quickLCS bounds the product of the two lengths on an event loop, since the time grows with that.
const quickLCS = 1 << 16

func lcsCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "LCS", Arity: -3, Flags: engine.ReadOnly | engine.OffLoop | engine.TriesLoop, Keys: []engine.KeySpec{{Access: keyRead, Index: 1, Last: 1}},
		Summary: "Finds the longest common subsequence of two strings.",
		Run:     lcs,
	}}
}

type lcsOptions struct {
	length, indexes, matchLengths bool
	minMatch                      int64
}

func parseLCS(c *engine.Call) (o lcsOptions, err error) {
	for i := 3; i < len(c.Args) && err == nil; i++ {
		switch {
		case c.Is(i, "LEN"):
			o.length = true
		case c.Is(i, "IDX"):
			o.indexes = true
		case c.Is(i, "WITHMATCHLEN"):
			o.matchLengths = true
		case c.Is(i, "MINMATCHLEN") && i+1 < len(c.Args):
			i++
			o.minMatch, err = c.Int(i)
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = engine.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(c *engine.Call) error {
	a, _, aErr := c.Get(c.Args[1], value.String)
	b, _, bErr := c.Get(c.Args[2], value.String)
	if cmp.Or(aErr, bErr) != nil {
		return engine.Error("ERR The specified keys must contain string values")
	}
	o, err := parseLCS(c)
	if err != nil {
		return err
	}
	if 4*(len(a.Bytes)+1)*(len(b.Bytes)+1) > c.Settings.ProtoMaxBulkLen {
		return engine.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	if len(a.Bytes)*len(b.Bytes) > quickLCS && c.OnLoop() {
		return engine.ErrLeaveLoop
	}
	runs := commonRuns(a.Bytes, b.Bytes)
	var common []byte
	for _, r := range slices.Backward(runs) {
		common = append(common, a.Bytes[r.a:r.a+r.length]...)
	}
	switch {
	case o.length:
		c.Reply.Count(len(common))
	case o.indexes:
		c.Reply.Map(2)
		c.Reply.BulkString("matches")
		replyWithRuns(c, slices.DeleteFunc(runs, func(r run) bool { return int64(r.length) < o.minMatch }), o.matchLengths)
		c.Reply.Field("len").Count(len(common))
	default:
		c.Reply.Bulk(common)
	}
	return nil
}

func replyWithRuns(c *engine.Call, runs []run, withLengths bool) {
	c.Reply.Array(len(runs))
	for _, r := range runs {
		if withLengths {
			c.Reply.Array(3)
		} else {
			c.Reply.Array(2)
		}
		for _, start := range []int{r.a, r.b} {
			c.Reply.Array(2)
			c.Reply.Count(start)
			c.Reply.Count(start + r.length - 1)
		}
		if withLengths {
			c.Reply.Count(r.length)
		}
	}
}

// run is an unbroken part of the subsequence, and where it starts in each string.
type run struct{ a, b, length int }

// commonRuns returns the runs, the last first. It breaks ties as Redis does.
func commonRuns(a, b []byte) (runs []run) {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	width := len(b) + 1
	var small [2048]uint32
	longest := small[:] // of a[:i] and b[:j], at i*width+j
	if size := (len(a) + 1) * width; size > len(small) {
		longest = make([]uint32, size)
	}
	for i, letter := range a {
		above, row := longest[i*width+1:][:len(b)], longest[(i+1)*width+1:][:len(b)]
		var left, diagonal uint32
		for j, other := range b {
			if letter == other {
				left = diagonal + 1 // which is no less than either neighbour
			}
			diagonal = above[j]
			left = max(left, diagonal)
			row[j] = left
		}
	}
	for i, j := len(a), len(b); i > 0 && j > 0; {
		length := 0
		for ; i > 0 && j > 0 && a[i-1] == b[j-1]; i, j = i-1, j-1 {
			length++
		}
		switch {
		case length > 0:
			runs = append(runs, run{i, j, length})
		case longest[(i-1)*width+j] > longest[i*width+j-1]:
			i--
		default:
			j--
		}
	}
	return runs
}
