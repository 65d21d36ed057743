package stringcmd

import (
	"cmp"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const errTooLong engine.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

func rangeCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "GETRANGE", Arity: 4, Flags: engine.ReadOnly, Keys: engine.FirstKey(keyRead),
		Summary: "Returns a part of a string.",
		Run:     getRange,
	}, {
		Name: "SUBSTR", Arity: 4, Flags: engine.ReadOnly, Keys: engine.FirstKey(keyRead),
		Summary: "The old name of GETRANGE.",
		Run:     getRange,
	}, {
		Name: "SETRANGE", Arity: 4, Flags: writing, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Summary: "Overwrites a part of a string, padding it with zeros if it is too short.",
		Run: func(c *engine.Call) error {
			offset, err := c.Int(2)
			if err != nil {
				return err
			}
			if offset < 0 {
				return engine.Error("ERR offset is out of range")
			}
			v, _, err := c.Edit(c.Args[1], value.String)
			if err != nil || len(c.Args[3]) == 0 {
				c.Reply.Count(len(v.Bytes))
				return err
			}
			return writeAt(c, onSetRange, len(v.Bytes), int(offset), c.Args[3])
		},
	}, {
		Name: "APPEND", Arity: 3, Flags: writing | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Inserts),
		Summary: "Adds to the end of a string.",
		Run: func(c *engine.Call) error {
			v, _, err := c.Edit(c.Args[1], value.String)
			if err != nil {
				return err
			}
			return writeAt(c, onAppend, len(v.Bytes), len(v.Bytes), c.Args[2])
		},
	}}
}

// writeAt writes into a string of some size, and replies with its new one.
func writeAt(c *engine.Call, event engine.Event, size, offset int, text []byte) error {
	if offset > c.MaxString()-len(text) {
		return errTooLong
	}
	if err := c.CheckGrowth(size, offset+len(text)); err != nil {
		return err
	}
	whole := c.Keys.Resize(c.Args[1], max(size, offset+len(text)))
	copy(c.Keys.Overwriting(whole[offset:][:len(text)]), text)
	c.Notify(event, c.Args[1])
	c.Reply.Count(len(whole))
	return nil
}

func getRange(c *engine.Call) error {
	first, firstErr := c.Int(2)
	last, lastErr := c.Int(3)
	v, _, err := c.Get(c.Args[1], value.String)
	if err := cmp.Or(firstErr, lastErr, err); err != nil {
		return err
	}
	if from, to, ok := Clamp(first, last, int64(len(v.Bytes))); ok && !Reversed(first, last) {
		c.Reply.Bulk(v.Bytes[from : to+1])
	} else {
		c.Reply.Bulk(nil)
	}
	return nil
}

// Clamp fits an inclusive range into a length, and reports whether anything is left.
// A negative bound counts from the end, and one before the start becomes 0.
func Clamp(first, last, length int64) (from, to int64, ok bool) {
	if first < 0 {
		first = max(first+length, 0)
	}
	if last < 0 {
		last = max(last+length, 0)
	}
	last = min(last, length-1)
	return first, last, first <= last
}

// Reversed reports whether two bounds that count from the end are in the wrong order.
// Clamp might move both to 0.
func Reversed(first, last int64) bool { return first < 0 && last < first }
