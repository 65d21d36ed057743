package listcmd

import (
	"shoal/internal/commands/ordered"
	"shoal/internal/engine"
)

var (
	splitWaitingPop = ordered.SplitWaitingPop("list")
	splitMultiPop   = ordered.SplitMultiPop("list", "LEFT", "RIGHT")
)

func splitMove(c *engine.Call, s *engine.Steps) error {
	m, err := parseMove(c)
	if err != nil {
		return err
	}
	from, to, index, push := c.Args[1], c.Args[2], "0", "LPUSH"
	if m.fromTail {
		index = "-1"
	}
	if m.toTail {
		push = "RPUSH"
	}
	// A lone command need not ask first: a push that fails undoes it, with the same error.
	end, target := s.Look("LINDEX", from, []byte(index)), (*engine.Step)(nil)
	if c.InTransaction() {
		target = s.Look("TYPE", to)
	}
	switch err := s.Wait(); {
	case err != nil:
		return err
	case end.Reply.Failed() && !c.Woken():
		return engine.FirstError(end)
	case end.Reply.Failed(), end.Reply.Null():
		return m.findNothing(c)
	case target != nil:
		if _, err := engine.IsOfType(target.Reply, "list"); err != nil {
			return err
		}
	}
	s.Send(push, to, end.Reply.Text()).Vital = true
	return s.Relay(s.Send(popName(m.fromTail), from))
}
