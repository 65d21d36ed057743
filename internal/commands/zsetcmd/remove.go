package zsetcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/engine"
)

func removeCommands() []*engine.Spec {
	key := engine.FirstKey(engine.RW | engine.Deletes)
	ranged := func(name string, by scale, what string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: 4, Flags: engine.Write, Keys: key,
			Summary: "Removes the members in a range of " + what + ".",
			Run:     func(c *engine.Call) error { return removeSpan(c, span{scale: by}) },
		}
	}
	return []*engine.Spec{
		{Name: "ZREM", Arity: -3, Flags: engine.Write | engine.Fast, Keys: key, Summary: "Removes members of a sorted set.", Run: remove},
		ranged("ZREMRANGEBYRANK", byRank, "positions"),
		ranged("ZREMRANGEBYSCORE", byScore, "scores"),
		ranged("ZREMRANGEBYLEX", byName, "names"),
	}
}

func remove(c *engine.Call) error {
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	removed := members.Remove(c.Args[2:], s.Remove)
	if c.Reply.Count(removed); removed > 0 {
		s.save(c, ownEvent(c))
	}
	return nil
}

func removeSpan(c *engine.Call, r span) error {
	if err := r.parse(c, 2, 3); err != nil {
		return err
	}
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	start, n := r.within(&s.Set)
	s.drop(c, ownEvent(c), start, n)
	c.Reply.Count(n)
	return nil
}

// drop removes n members from a rank on, and saves the set.
func (s *edited) drop(c *engine.Call, event engine.Event, start, n int) {
	switch n {
	case 0:
	case s.Len():
		c.DeleteEmptied(event, s.key) // which frees a large set in the background
	default:
		s.RemoveRange(start, n)
		s.save(c, event)
	}
}
