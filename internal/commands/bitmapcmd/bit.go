// Package bitmapcmd has the commands that treat a string as bits. It may import what
// package command does, and stringcmd for ranges.
package bitmapcmd

import (
	"shoal/internal/data/bitmap"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

// Commands returns the family.
func Commands() []*engine.Spec {
	return []*engine.Spec{getBit, setBit, bitOp, bitCount, bitPos, bitField, bitFieldRO}
}

const (
	errOffset engine.Error = "ERR bit offset is not an integer or out of range"
	errBit    engine.Error = "ERR bit is not an integer or out of range"
)

// parseOffset reads a number of units, each of width bits, and returns it in bits.
func parseOffset(c *engine.Call, arg []byte, width int) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n > (8*int64(c.MaxString())-1)/int64(width) {
		return 0, errOffset
	}
	return n * int64(width), nil
}

var getBit = &engine.Spec{
	Name: "GETBIT", Arity: 3, Flags: engine.ReadOnly | engine.Fast, Group: engine.Bitmaps,
	Keys:    engine.FirstKey(engine.RO | engine.Reads),
	Summary: "Returns one bit of a string.",
	Run: func(c *engine.Call) error {
		at, err := parseOffset(c, c.Args[2], 1)
		if err != nil {
			return err
		}
		v, _, err := c.Get(c.Args[1], value.String)
		if err != nil {
			return err
		}
		c.Reply.Flag(bitmap.Get(v.Bytes, at))
		return nil
	},
}

var setBit = &engine.Spec{
	Name: "SETBIT", Arity: 4, Flags: engine.Write | engine.DenyOOM, Group: engine.Bitmaps,
	Keys:    engine.FirstKey(engine.RW | engine.Reads | engine.Updates),
	Summary: "Sets or clears one bit of a string, and returns what it was.",
	Run: func(c *engine.Call) error {
		at, err := parseOffset(c, c.Args[2], 1)
		if err != nil {
			return err
		}
		on := c.Is(3, "1")
		if !on && !c.Is(3, "0") {
			return errBit
		}
		v, _, err := c.Edit(c.Args[1], value.String)
		if err != nil {
			return err
		}
		was, size := bitmap.Get(v.Bytes, at), max(len(v.Bytes), int(at/8)+1)
		if err := c.CheckGrowth(len(v.Bytes), size); err != nil {
			return err
		}
		if was != on || size > len(v.Bytes) {
			bitmap.Set(c.Keys.Overwriting(c.Keys.Resize(c.Args[1], size)[at/8:][:1]), at%8, on)
			c.Notify(onSetBit, c.Args[1])
		}
		c.Reply.Flag(was)
		return nil
	},
}
