package zsetcmd

import "shoal/internal/command"

func removeCommands() []*command.Spec {
	key := command.FirstKey(command.RW | command.Deletes)
	ranged := func(name string, by scale, what string) *command.Spec {
		return &command.Spec{
			Name: name, Arity: 4, Flags: command.Write, Keys: key,
			Summary: "Removes the members in a range of " + what + ".",
			Run:     func(c *command.Call) error { return removeSpan(c, span{scale: by}) },
		}
	}
	return []*command.Spec{
		{Name: "ZREM", Arity: -3, Flags: command.Write | command.Fast, Keys: key, Summary: "Removes members of a sorted set.", Run: remove},
		ranged("ZREMRANGEBYRANK", byRank, "positions"),
		ranged("ZREMRANGEBYSCORE", byScore, "scores"),
		ranged("ZREMRANGEBYLEX", byName, "names"),
	}
}

func remove(c *command.Call) error {
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	removed := 0
	for _, member := range c.Args[2:] {
		if s.Remove(member) {
			removed++
		}
	}
	if c.Reply.Count(removed); removed > 0 {
		s.save(c, ownEvent(c))
	}
	return nil
}

func removeSpan(c *command.Call, r span) error {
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
func (s *edited) drop(c *command.Call, event command.Event, start, n int) {
	switch n {
	case 0:
	case s.Len():
		c.DeleteEmptied(event, s.key) // which frees a large set in the background
	default:
		s.RemoveRange(start, n)
		s.save(c, event)
	}
}
