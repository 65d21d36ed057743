package setcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/engine"
)

var splitIntersection, splitDifference = splitBoundedBy(members.Smallest), splitBoundedBy(members.First)

type rule = func(*engine.Call, *engine.Steps) error

func splitBoundedBy(bound func([]members.Operand) members.Operand) rule {
	return func(c *engine.Call, s *engine.Steps) error {
		if _, err := members.NarrowSources(c, s, bound, "SCARD"); err != nil {
			return err
		}
		return engine.Gather(c, s)
	}
}

func splitMove(c *engine.Call, s *engine.Steps) error {
	from, to, member := c.Args[1], c.Args[2], c.Args[3]
	size, has, target := s.Look("SCARD", from), s.Look("SISMEMBER", from, member), s.Look("TYPE", to)
	if err := s.Await(size); err != nil {
		return err
	}
	if _, err := engine.IsOfType(target.Reply, "set"); err != nil && size.Reply.Int() > 0 {
		return err
	}
	moves := has.Reply.Int() == 1
	if c.Reply.Flag(moves); moves {
		s.Send("SREM", from, member).Vital = true
		s.Send("SADD", to, member).Vital = true
	}
	return nil
}
