package keycmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/engine"
)

func expiryCommands() []*engine.Spec {
	updated := engine.FirstKey(engine.RW | engine.Updates)
	setter := func(name string, form engine.TimeForm, when string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -3, Flags: writing, Keys: updated, SkipsValues: engine.Always, Summary: "Makes a key expire " + when + ".",
			Run: func(c *engine.Call) error { return expire(c, form) },
		}
	}
	getter := func(name string, form engine.TimeForm, what string, tips ...string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: 2, Flags: reading, Keys: engine.FirstKey(engine.RO | engine.Reads), Tips: tips, SkipsValues: engine.Always,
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
			Name: "PERSIST", Arity: 2, Flags: writing, Keys: updated, SkipsValues: engine.Always,
			Summary: "Makes a key last.",
			Run: func(c *engine.Call) error {
				v, _ := c.Keys.Stat(c.Args[1])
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
	v, found := c.Keys.Stat(c.Args[1])
	switch {
	case !found:
		c.Missed(c.Args[1])
		return -2
	case v.ExpireAt == 0:
		return -1
	}
	return c.TimeIn(v.ExpireAt, form)
}

func expire(c *engine.Call, form engine.TimeForm) error {
	conditions, err := members.ParseConditions(c.Args[3:])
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
	v, found := c.Keys.Stat(c.Args[1])
	allowed := found && conditions.Allow(v.ExpireAt, expireAt)
	if c.Reply.Flag(allowed); allowed {
		c.Expire(c.Args[1], expireAt)
	} else if !found && expireAt <= c.Keys.Now {
		c.VoidLease(c.Args[1])
	}
	return nil
}
