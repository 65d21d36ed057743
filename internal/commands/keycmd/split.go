package keycmd

import "shoal/internal/engine"

func splitFlush(c *engine.Call, s *engine.Steps) error {
	steps := s.SendToAll(c.Spec.Name, c.Args[1:]...)
	return s.Finally(func() error { return c.OKUnless(engine.FirstError(steps...)) })
}

func splitDBSize(c *engine.Call, s *engine.Steps) error {
	steps := s.SendToAll("DBSIZE")
	return s.Finally(func() error { return c.ReplySum(steps) })
}

func splitKeys(c *engine.Call, s *engine.Steps) error {
	steps := s.SendToAll("KEYS", c.Args[1])
	return s.Finally(func() error {
		start, total := c.Reply.Mark(), 0
		for _, step := range steps {
			n, keys := step.Reply.Members()
			c.Reply.Buf, total = append(c.Reply.Buf, keys...), total+n
		}
		c.Reply.ArrayAt(start, total)
		return engine.FirstError(steps...)
	})
}
