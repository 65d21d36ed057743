package stringcmd

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const digestLength = 16

func compareCommands() []*engine.Spec {
	const flags = engine.Write | engine.Fast
	return []*engine.Spec{{
		Name: "DELIFEQ", Arity: 3, Flags: flags, Keys: engine.FirstKey(engine.RM | engine.Deletes),
		Summary: "Deletes a key if it holds that string.",
		Run:     func(c *engine.Call) error { return deleteIf(c, options{given: ifEqual, operand: 2}) },
	}, {
		Name: "DELEX", Arity: -2, Flags: flags, Keys: engine.FirstKey(engine.RW | engine.Deletes),
		Summary: "Deletes a key if its string, or that string's digest, equals or differs from another.",
		Run:     deleteEx,
	}, {
		Name: "DIGEST", Arity: 2, Flags: reading, Keys: engine.FirstKey(keyRead),
		Summary: "Returns the XXH3 hash of a string, for SET and DELEX to compare.",
		Run: func(c *engine.Call) error {
			v, found, err := c.Get(c.Args[1], value.String)
			if found {
				c.Reply.Bulk(digest(v.Bytes))
			} else {
				c.Reply.Null()
			}
			return err
		},
	}}
}

func digest(text []byte) []byte { return fmt.Appendf(nil, "%0*x", digestLength, xxh3.Hash(text)) }

// allows reports whether the condition holds for what a key has.
func (o *options) allows(c *engine.Call, old value.Value, found bool) (bool, error) {
	switch {
	case !found:
		return o.given&(ifPresent|ifEqual|ifDigestEqual) == 0, nil
	case o.given&comparisons == 0:
		return o.given&ifMissing == 0, nil
	case old.Type != value.String:
		return false, engine.ErrWrongType
	}
	operand := c.Args[o.operand]
	if o.given&(ifEqual|ifDifferent) != 0 {
		return bytes.Equal(old.Bytes, operand) == (o.given&ifEqual != 0), nil
	}
	if len(operand) != digestLength {
		return false, engine.Error("ERR must be exactly 16 hexadecimal characters")
	}
	return bytes.EqualFold(digest(old.Bytes), operand) == (o.given&ifDigestEqual != 0), nil
}

func deleteEx(c *engine.Call) error {
	var o options
	switch old, found := c.Keys.Peek(c.Args[1]); {
	case len(c.Args) == 2:
	case len(c.Args) != 4:
		return c.Spec.WrongArity()
	case !found:
	case old.Type != value.String:
		return engine.Error("ERR Key should be of string type if conditions are specified")
	case o.parse(c, 2, comparisons) != nil || o.time != 0:
		return engine.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	return deleteIf(c, o)
}

func deleteIf(c *engine.Call, o options) error {
	key := c.Args[1]
	old, found := c.Keys.Peek(key)
	allowed, err := o.allows(c, old, found)
	if err != nil {
		return err
	}
	// Deleting a missing key voids its lease: the value being loaded may be the one meant.
	deleted := (allowed || !found) && c.Delete(key)
	if deleted {
		c.LogCommand("DEL", key)
	}
	c.Reply.Flag(deleted)
	return nil
}
