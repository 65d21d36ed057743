package stringcmd

import (
	"slices"

	"shoal/internal/engine"
)

func splitMGet(c *engine.Call, s *engine.Steps) error {
	var steps []*engine.Step
	for _, key := range c.Args[1:] {
		steps = append(steps, s.Send("MGET", key))
	}
	return s.Finally(func() error {
		c.Reply.Array(len(steps))
		for _, step := range steps {
			_, value := step.Reply.Members()
			c.Reply.Buf = append(c.Reply.Buf, value...)
		}
		return engine.FirstError(steps...)
	})
}

func splitMSet(c *engine.Call, s *engine.Steps) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.WrongArity()
	}
	for pair := range slices.Chunk(c.Args[1:], 2) {
		s.Send("MSET", pair...).Vital = true
	}
	return c.OK()
}
