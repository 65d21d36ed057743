package hashcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/data/dict"
	"shoal/internal/data/hash"
	"shoal/internal/engine"
)

// What the commands answer for each field.
const (
	noField    = -2
	noDeadline = -1
	notAllowed = 0
	changed    = 1
	deleted    = 2
)

const latestTime = "A time after the year 4199, which Redis refuses, counts as that year."

func expiries() []*engine.Spec {
	const fast = engine.Write | engine.Fast
	updates := engine.FirstKey(engine.RW | engine.Updates)
	setter := func(name string, form engine.TimeForm, summary string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -6, Member: 5, Flags: fast | engine.Recent, Keys: updates, Summary: summary, Difference: latestTime,
			Run: func(c *engine.Call) error { return hexpire(c, form) },
		}
	}
	getter := func(name string, form engine.TimeForm, summary string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -5, Member: 4, Flags: engine.ReadOnly | engine.Fast, Keys: engine.FirstKey(engine.RO | engine.Reads), Summary: summary,
			Run: func(c *engine.Call) error { return httl(c, form) },
		}
	}
	return []*engine.Spec{
		setter("HEXPIRE", engine.EX, "Sets the seconds that fields have left."),
		setter("HPEXPIRE", engine.PX, "Sets the milliseconds that fields have left."),
		setter("HEXPIREAT", engine.EXAT, "Sets the Unix second at which fields expire."),
		setter("HPEXPIREAT", engine.PXAT, "Sets the Unix millisecond at which fields expire."),
		getter("HTTL", engine.EX, "Returns the seconds that fields have left."),
		getter("HPTTL", engine.PX, "Returns the milliseconds that fields have left."),
		getter("HEXPIRETIME", engine.EXAT, "Returns the Unix second at which fields expire."),
		getter("HPEXPIRETIME", engine.PXAT, "Returns the Unix millisecond at which fields expire."),
		{Name: "HPERSIST", Arity: -5, Member: 4, Flags: fast, Keys: updates, Run: hpersist, Summary: "Makes fields last."},
	}
}

// few is how many changed fields are noted without an allocation.
const few = 8

// retime gives a field that has just been found a deadline, or with 0 none, and returns the answer for it.
func (h *edited) retime(c *engine.Call, r dict.Record, field []byte, deadline int64) int64 {
	switch {
	case r == nil:
		return noField
	case deadline == 0 && r.Deadline() == 0:
		return noDeadline
	case isPast(c, deadline):
		h.Delete(field)
		return deleted
	}
	h.SetDeadline(r, field, deadline)
	return changed
}

// saveRetimed follows retime, with the fields that it has changed or deleted.
func (h *edited) saveRetimed(c *engine.Call, fields [][]byte, deadline int64) {
	switch {
	case len(fields) == 0:
	case isPast(c, deadline):
		h.save(c, onExpired)
		logPlain(c, "HDEL", fields)
		c.Keys.Stats.ExpiredElements += int64(len(fields))
	case deadline == 0:
		h.save(c, onPersist)
		logDeadline(c, fields, 0)
	default:
		h.save(c, onExpire)
		logDeadline(c, fields, deadline)
	}
}

func isCondition(arg []byte) bool {
	return engine.Is(arg, "NX") || engine.Is(arg, "XX") || engine.Is(arg, "GT") || engine.Is(arg, "LT")
}

func hexpire(c *engine.Call, form engine.TimeForm) error {
	options, fields, miscounted := cutFields(c.Args[3:], 1, isCondition)
	conditions, err := members.ParseConditions(options)
	if err != nil {
		return err
	}
	if miscounted != nil {
		return miscounted
	}
	deadline, err := parseDeadline(c, c.Args[2], form)
	if err != nil {
		return err
	}
	return retimeEach(c, fields, deadline, conditions)
}

func hpersist(c *engine.Call) error {
	fields, err := onlyFields(c, errFieldCount)
	if err != nil {
		return err
	}
	return retimeEach(c, fields, 0, members.Conditions{})
}

func retimeEach(c *engine.Call, fields [][]byte, deadline int64, conditions members.Conditions) error {
	var h edited
	if err := h.open(c, fields, 1); err != nil {
		return err
	}
	retimed := make([][]byte, 0, few)
	c.Reply.Array(len(fields))
	for _, field := range fields {
		answer := int64(notAllowed)
		if r := h.Find(field); r == nil || conditions.Allow(r.Deadline(), deadline) {
			answer = h.retime(c, r, field, deadline)
		}
		if c.Reply.Int(answer); answer >= changed {
			retimed = append(retimed, field)
		}
	}
	h.saveRetimed(c, retimed, deadline)
	return nil
}

func httl(c *engine.Call, form engine.TimeForm) error {
	fields, err := onlyFields(c, engine.ErrSyntax)
	if err != nil {
		return err
	}
	var h hash.Hash
	if err := read(c, &h); err != nil {
		return err
	}
	c.Reply.Array(len(fields))
	for _, field := range fields {
		switch r := h.Find(field); {
		case r == nil:
			c.Reply.Int(noField)
		case r.Deadline() == 0:
			c.Reply.Int(noDeadline)
		default:
			c.Reply.Int(c.TimeIn(r.Deadline(), form))
		}
	}
	return nil
}
