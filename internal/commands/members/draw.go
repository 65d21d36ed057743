package members

import (
	"iter"
	"math"

	"shoal/internal/data/sample"
	"shoal/internal/engine"
)

// A negative count asks for a reply that the collection's size does not bound.
const (
	maxRepeats     = 10_000_000
	maxRepeatBytes = 512 << 20
)

// RepeatLimit is the Difference of the commands that take a negative count.
const RepeatLimit = "A negative count is refused past 10 million members or 512 MB."

const (
	errCountRange engine.Error = "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807"
	errOutOfRange engine.Error = "ERR value is out of range"
)

// Draw is what HRANDFIELD, SRANDMEMBER or ZRANDMEMBER with a count asks for.
type Draw struct {
	sample.Request
	// Paired means that each member comes with its value or score.
	Paired bool
}

// ParseDraw reads the count that follows the key, and then the word that asks
// for pairs, if the command has one.
func ParseDraw(c *engine.Call, pairWord string) (Draw, error) {
	if pairWord == "" && len(c.Args) > 3 {
		return Draw{}, engine.ErrSyntax
	}
	count, err := c.Int(2)
	d := Draw{Request: sample.Request{Count: int(max(count, -count)), Repeats: count < 0}, Paired: len(c.Args) > 3}
	switch {
	case err != nil:
		return d, err
	case count == math.MinInt64:
		return d, errCountRange
	case len(c.Args) > 4 || d.Paired && !c.Is(3, pairWord):
		return d, engine.ErrSyntax
	case d.Paired && d.Count > math.MaxInt64/2:
		return d, errOutOfRange
	}
	return d, nil
}

// Reply replies with the picks from a collection that is not empty. For each,
// write writes the member and, if the draw is paired, its value or score.
func Reply[T any](c *engine.Call, d Draw, size int, picks iter.Seq[T], write func(T)) error {
	if d.Repeats && d.Count > maxRepeats {
		return errOutOfRange
	}
	start, n := c.Reply.Mark(), d.From(size)
	nested := d.Paired && c.Reply.RESP3
	if d.Paired && !nested {
		n *= 2
	}
	c.Reply.Array(n)
	for pick := range picks {
		if nested {
			c.Reply.Array(2)
		}
		write(pick)
		if d.Repeats && c.Reply.Mark()-start > maxRepeatBytes {
			c.Reply.Rewind(start)
			return errOutOfRange
		}
		if err := c.CheckReply(start); err != nil && d.Repeats {
			return err
		}
	}
	return nil
}
