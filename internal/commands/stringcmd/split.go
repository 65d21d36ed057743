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
	sendPairs(s, c.Args[1:])
	return c.OK()
}

func splitMSetNX(c *engine.Call, s *engine.Steps) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.WrongArity()
	}
	found, err := findPairs(s, c.Args[1:])
	if err != nil {
		return err
	}
	allowed := !slices.Contains(found, true)
	if c.Reply.Flag(allowed); allowed {
		sendPairs(s, c.Args[1:])
	}
	return nil
}

func sendPairs(s *engine.Steps, pairs [][]byte) {
	for pair := range slices.Chunk(pairs, 2) {
		s.Send("MSET", pair...).Vital = true
	}
}

// findPairs reports, for each pair, whether its key is there.
func findPairs(s *engine.Steps, pairs [][]byte) (found []bool, err error) {
	var steps []*engine.Step
	for pair := range slices.Chunk(pairs, 2) {
		steps = append(steps, s.Look("EXISTS", pair[0]))
	}
	err = s.Await(steps...)
	for _, step := range steps {
		found = append(found, step.Reply.Int() == 1)
	}
	return found, err
}

func splitMSetEX(c *engine.Call, s *engine.Steps) error {
	o, pairs, _, err := parsePairs(c)
	var found []bool
	if err == nil && o.given&conditions != 0 {
		found, err = findPairs(s, pairs)
	}
	if err != nil {
		return err
	}
	allowed := !slices.Contains(found, o.given&ifMissing != 0)
	var lifetime [][]byte
	if o.time != 0 {
		lifetime = c.Args[o.time-1 : o.time+1]
	} else if o.given&keepTTL != 0 {
		lifetime = [][]byte{[]byte("KEEPTTL")}
	}
	for i := 0; i < len(pairs); i += 2 {
		one := [][]byte{[]byte("1"), pairs[i], pairs[i+1]}
		if allowed {
			s.Send("MSETEX", append(one, lifetime...)...).Vital = true
		} else if !found[i/2] { // This stores nothing either, and ends the key's cache lease.
			s.Send("MSETEX", append(one, []byte("XX"))...)
		}
	}
	c.Reply.Flag(allowed)
	return nil
}
