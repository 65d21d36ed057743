package keycmd

import (
	"fmt"

	"shoal/internal/engine"
)

func expiryCommands() []*engine.Spec {
	updated := engine.FirstKey(engine.RW | engine.Updates)
	setter := func(name string, form engine.TimeForm, when string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -3, Flags: writing, Keys: updated, Summary: "Makes a key expire " + when + ".",
			Run: func(c *engine.Call) error { return expire(c, form) },
		}
	}
	getter := func(name string, form engine.TimeForm, what string, tips ...string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: 2, Flags: reading, Keys: engine.FirstKey(engine.RO | engine.Reads), Tips: tips,
			Summary: "Returns the " + what + " a key expires.",
			Run: func(c *engine.Call) error {
				c.Reply.Int(expiryOf(c, form))
				return nil
			},
		}
	}
	return []*engine.Spec{
		setter("EXPIRE", engine.EX, "after some seconds"),
		setter("PEXPIRE", engine.PX, "after some milliseconds"),
		setter("EXPIREAT", engine.EXAT, "at a Unix second"),
		setter("PEXPIREAT", engine.PXAT, "at a Unix millisecond"),
		getter("TTL", engine.EX, "seconds until", varies),
		getter("PTTL", engine.PX, "milliseconds until", varies),
		getter("EXPIRETIME", engine.EXAT, "Unix second at which"),
		getter("PEXPIRETIME", engine.PXAT, "Unix millisecond at which"),
		{
			Name: "PERSIST", Arity: 2, Flags: writing, Keys: updated,
			Summary: "Makes a key last.",
			Run: func(c *engine.Call) error {
				v, _ := c.Keys.Peek(c.Args[1])
				if c.Reply.Flag(v.ExpireAt != 0); v.ExpireAt != 0 {
					c.Keys.SetExpiry(c.Args[1], 0)
					c.Notify(engine.Persisted, c.Args[1])
				}
				return nil
			},
		},
	}
}

func expiryOf(c *engine.Call, form engine.TimeForm) int64 {
	v, found := c.Keys.Peek(c.Args[1])
	switch {
	case !found:
		c.Missed(c.Args[1])
		return -2
	case v.ExpireAt == 0:
		return -1
	case !form.Absolute:
		v.ExpireAt -= c.Keys.Now
	}
	return v.ExpireAt/form.Millis + 2*(v.ExpireAt%form.Millis)/form.Millis
}

type expireConditions struct{ ifLasting, ifExpiring, ifLater, ifSooner bool }

func parseConditions(c *engine.Call) (o expireConditions, err error) {
	for i := 3; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "NX"):
			o.ifLasting = true
		case c.Is(i, "XX"):
			o.ifExpiring = true
		case c.Is(i, "GT"):
			o.ifLater = true
		case c.Is(i, "LT"):
			o.ifSooner = true
		default:
			return o, fmt.Errorf("Unsupported option %.128s", c.Args[i])
		}
	}
	switch {
	case o.ifLasting && (o.ifExpiring || o.ifLater || o.ifSooner):
		err = engine.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case o.ifLater && o.ifSooner:
		err = engine.Error("ERR GT and LT options at the same time are not compatible")
	}
	return o, err
}

// allow counts a key that lasts as expiring later than any time.
func (o expireConditions) allow(old, next int64) bool {
	if old == 0 {
		return !o.ifExpiring && !o.ifLater
	}
	return !o.ifLasting && (!o.ifLater || next > old) && (!o.ifSooner || next < old)
}

func expire(c *engine.Call, form engine.TimeForm) error {
	conditions, err := parseConditions(c)
	if err != nil {
		return err
	}
	n, err := c.Int(2)
	if err != nil {
		return err
	}
	expireAt, err := c.ExpireAt(n, form)
	if err != nil {
		return err
	}
	expireAt = c.Jitter(expireAt, form)
	v, found := c.Keys.Peek(c.Args[1])
	allowed := found && conditions.allow(v.ExpireAt, expireAt)
	if c.Reply.Flag(allowed); allowed {
		c.Expire(c.Args[1], expireAt)
	} else if !found && expireAt <= c.Keys.Now {
		c.VoidLease(c.Args[1])
	}
	return nil
}
