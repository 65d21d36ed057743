package bitmapcmd

import (
	"shoal/internal/commands/stringcmd"
	"shoal/internal/data/bitmap"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const errSoughtBit engine.Error = "ERR The bit argument must be 1 or 0."

// span is the arguments [first [last [BYTE|BIT]]].
type span struct {
	first, last int64
	unit        int64 // in bits
}

func parseSpan(c *engine.Call, at int) (s span, err error) {
	s = span{last: -1, unit: 8}
	given := len(c.Args) - at
	if given > 3 {
		return s, engine.ErrSyntax
	}
	if given > 0 {
		if s.first, err = c.Int(at); err != nil {
			return s, err
		}
	}
	switch {
	case given < 3 || c.Is(at+2, "BYTE"):
	case c.Is(at+2, "BIT"):
		s.unit = 1
	default:
		return s, engine.ErrSyntax
	}
	if given > 1 {
		s.last, err = c.Int(at + 1)
	}
	return s, err
}

// within returns the first and last bit of b that the span covers, if there are any.
func (s span) within(b []byte) (first, last int64, ok bool) {
	first, last, ok = stringcmd.Clamp(s.first, s.last, 8*int64(len(b))/s.unit)
	return first * s.unit, (last+1)*s.unit - 1, ok
}

var bitCount = &engine.Spec{
	Name: "BITCOUNT", Arity: -2, Flags: engine.ReadOnly, Group: engine.Bitmaps,
	Keys:    engine.FirstKey(engine.RO | engine.Reads),
	Summary: "Counts the set bits of a string.",
	Run: func(c *engine.Call) error {
		s, err := parseSpan(c, 2)
		if err != nil {
			return err
		}
		v, _, err := c.Get(c.Args[1], value.String)
		if err != nil {
			return err
		}
		if first, last, ok := s.within(v.Bytes); ok && !stringcmd.Reversed(s.first, s.last) {
			c.Reply.Count(bitmap.Count(v.Bytes, first, last))
		} else {
			c.Reply.Count(0)
		}
		return nil
	},
}

var bitPos = &engine.Spec{
	Name: "BITPOS", Arity: -3, Flags: engine.ReadOnly, Group: engine.Bitmaps,
	Keys:    engine.FirstKey(engine.RO | engine.Reads),
	Summary: "Finds the first set or clear bit of a string.",
	Run: func(c *engine.Call) error {
		bit, err := c.Int(2)
		if err != nil {
			return err
		}
		if bit != 0 && bit != 1 {
			return errSoughtBit
		}
		s, err := parseSpan(c, 3)
		if err != nil {
			return err
		}
		v, found, err := c.Get(c.Args[1], value.String)
		if err != nil {
			return err
		}
		at := int64(-1)
		if first, last, ok := s.within(v.Bytes); ok {
			// Unless the span has an end, the zeros after the string count too.
			if at = bitmap.Find(v.Bytes, bit == 1, first, last); at < 0 && bit == 0 && len(c.Args) < 5 {
				at = last + 1
			}
		} else if !found && bit == 0 {
			at = 0
		}
		c.Reply.Int(at)
		return nil
	},
}
