package enginetest

import (
	"time"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// Toys are small commands that between them take every path of the engine.
func Toys() []*engine.Spec {
	key := engine.FirstKey(engine.RW)
	return []*engine.Spec{
		{Name: "ECHO", Arity: 2, Flags: engine.Loading | engine.Stale, Run: func(c *engine.Call) error {
			c.Reply.Bulk(c.Args[1])
			return nil
		}},
		{Name: "ASKING", Arity: 1, Run: func(c *engine.Call) error {
			c.Ask()
			c.Reply.OK()
			return nil
		}},
		// PUT key value [expiry time]
		{Name: "PUT", Arity: -3, Flags: engine.Write, Keys: key, Run: func(c *engine.Call) (err error) {
			v := value.Value{Bytes: c.Args[2]}
			if len(c.Args) > 3 {
				if v.ExpireAt, err = c.Int(3); err != nil {
					return err
				}
			}
			c.Keys.Put(c.Args[1], v)
			c.Reply.OK()
			return nil
		}},
		// READ key... replies with the values, joined.
		{Name: "READ", Arity: -2, Flags: engine.ReadOnly, Keys: []engine.KeySpec{engine.KeysFrom(1, engine.RO)}, Run: func(c *engine.Call) error {
			var joined []byte
			for _, key := range c.Args[1:] {
				v, _ := c.Keys.Get(key)
				joined = append(joined, v.Bytes...)
			}
			c.Reply.Status(string(joined))
			return nil
		}},
		{Name: "FETCH", Arity: 2, Flags: engine.ReadOnly, Keys: engine.FirstKey(engine.RO), Run: func(c *engine.Call) error {
			v, _ := c.Keys.Get(c.Args[1])
			c.ReplyWithValue(c.Args[1], v.Bytes)
			return nil
		}},
		// TAKE key milliseconds waits for a key, and takes its first byte.
		{Name: "TAKE", Arity: 3, Flags: engine.Write | engine.Blocking, Keys: key, Run: take},
	}
}

func take(c *engine.Call) error {
	millis, err := c.Int(2)
	if err != nil {
		return err
	}
	v, found := c.Keys.Get(c.Args[1])
	if !found {
		return c.Block(time.Duration(millis)*time.Millisecond, c.Args[1])
	}
	c.Reply.Status(string(v.Bytes[:1]))
	if v.Bytes = v.Bytes[1:]; len(v.Bytes) > 0 {
		c.Keys.Put(c.Args[1], v)
	} else {
		c.Keys.Delete(c.Args[1])
	}
	return nil
}
