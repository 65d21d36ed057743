package stringcmd

import (
	"time"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

// maxLeaseTime bounds both a lease and the wait for one.
const maxLeaseTime = 24 * time.Hour

func leaseCommands() []*engine.Spec {
	const only = "Only Shoal has it. See [stampedes](caching.md#a-stampede)."
	return []*engine.Spec{{
		Name: "GETLEASE", Arity: 4, Flags: engine.Write | engine.Blocking, Keys: engine.FirstKey(keyUpdated),
		Summary:    "Returns a string or, if it is missing, lets one caller load it while the others wait.",
		Difference: only,
		Run:        getLease,
	}, {
		Name: "SETLEASE", Arity: -4, Flags: writing, Keys: engine.FirstKey(engine.OW | engine.Updates),
		Summary:    "Stores a string if the lease from GETLEASE still holds.",
		Difference: only,
		Run:        setLease,
	}}
}

func leaseTime(c *engine.Call, argument int, least time.Duration, refusal engine.Error) (time.Duration, error) {
	millis, err := c.Int(argument)
	if err == nil && (millis < least.Milliseconds() || millis > maxLeaseTime.Milliseconds()) {
		err = refusal
	}
	return time.Duration(millis) * time.Millisecond, err
}

func getLease(c *engine.Call) error {
	length, err := leaseTime(c, 2, time.Millisecond, "ERR lease-ms must be between 1 and 86400000")
	if err != nil {
		return err
	}
	wait, err := leaseTime(c, 3, 0, "ERR wait-ms must be between 0 and 86400000")
	if err != nil {
		return err
	}
	key := c.Args[1]
	v, found, err := c.Get(key, value.String)
	if err != nil {
		return err
	}
	c.CountLookup(found)
	kind, answer := "value", v.Bytes
	if !found {
		token, err := c.GrantLease(key, length)
		switch {
		case err != nil:
			return err
		case token != "":
			kind, answer = "lease", []byte(token)
		case wait > 0:
			return c.Block(wait, key)
		default:
			c.Reply.NullArray()
			return nil
		}
	}
	c.Reply.Array(2)
	c.Reply.BulkString(kind)
	c.Reply.Bulk(answer)
	return nil
}

func setLease(c *engine.Call) error {
	o := options{given: leased}
	if err := o.parse(c, 4, 0); err != nil {
		return err
	}
	if _, err := o.expireAt(c); err != nil {
		return err
	}
	if !c.HoldsLease(c.Args[1], c.Args[2]) {
		c.Reply.Null()
		return nil
	}
	return set(c, c.Args[3], o)
}
