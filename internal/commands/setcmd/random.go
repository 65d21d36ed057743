package setcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/data/pack"
	"shoal/internal/data/set"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const (
	errNegativeCount engine.Error = "ERR value is out of range, must be positive"

	// popsPerRecord bounds the members of one SREM in the log.
	popsPerRecord = 1024
	// A set is rebuilt, and so may be packed again, once SPOP has taken this many
	// times what it leaves.
	rebuildRatio = 5
)

func randomCommands() []*engine.Spec {
	return []*engine.Spec{
		{
			Name: "SRANDMEMBER", Arity: -2, Flags: engine.ReadOnly, Keys: engine.FirstKey(engine.RO | engine.Reads), Tips: members.AnyOutput,
			Run: srandmember, Summary: "Returns random members of a set.", Difference: members.RepeatLimit,
		},
		{
			Name: "SPOP", Arity: -2, Flags: engine.Write | engine.Fast, Tips: members.AnyOutput,
			Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Deletes),
			Run:  spop, Summary: "Removes random members from a set and returns them.",
		},
	}
}

func srandmember(c *engine.Call) (err error) {
	var draw members.Draw
	counted := len(c.Args) > 2
	if counted {
		if draw, err = members.ParseDraw(c, ""); err != nil {
			return err
		}
	}
	var s set.Set
	switch err := read(c, c.Args[1], &s); {
	case err != nil:
		return err
	case s.Len() == 0 && counted:
		c.Reply.Array(0)
	case s.Len() == 0:
		c.Reply.Null()
	case !counted:
		c.Reply.Bulk(s.Random(new(pack.Digits)))
	default:
		return members.Reply(c, draw, s.Len(), s.Sample(draw.Request), c.Reply.Bulk)
	}
	return nil
}

func spop(c *engine.Call) (err error) {
	key, count, counted := c.Args[1], int64(1), len(c.Args) > 2
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	}
	if counted {
		if count, err = c.Int(2); err != nil || count < 0 {
			return errNegativeCount
		}
	}
	var s edited
	switch err := s.open(c, key); {
	case err != nil:
		return err
	case !counted && s.Len() == 0:
		c.Reply.Null()
	case !counted:
		pop(c, &s, 1)
	case count == 0 || s.Len() == 0:
		c.Reply.Set(0)
	case count >= int64(s.Len()):
		writeMembers(c, &s.Set)
		c.DeleteEmptied(onPop, key)
		c.LogCommand("DEL", key)
	default:
		c.Reply.Set(int(count))
		pop(c, &s, int(count))
	}
	return nil
}

// pop removes count members, which the set must have, and replies with each.
func pop(c *engine.Call, s *edited, count int) {
	key := c.Args[1]
	var digits pack.Digits
	for left := count; left > 0; left -= popsPerRecord {
		batch := min(left, popsPerRecord)
		log := c.Log(2 + batch)
		if log != nil {
			log.BulkString("SREM")
			log.Bulk(key)
		}
		for range batch {
			member := s.Random(&digits)
			c.Reply.Bulk(member)
			if log != nil {
				log.Bulk(member)
			}
			s.Remove(member)
		}
	}
	if s.stored.Object == nil || s.Len()*rebuildRatio > count {
		s.save(c, onPop, key)
		return
	}
	rest := edited{stored: value.Value{Form: set.Strings, ExpireAt: s.stored.ExpireAt}}
	rest.Open(&rest.stored)
	rest.Allow(c.Keys.Heap(key), &c.Settings.Encodings)
	rest.AddUnion([]*set.Set{&s.Set})
	rest.save(c, onPop, key)
}
