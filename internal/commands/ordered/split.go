package ordered

import (
	"slices"
	"time"

	"shoal/internal/engine"
)

// SplitWaitingPop returns the Split of BLPOP and its kin, on keys whose type has that name.
func SplitWaitingPop(typeName string) func(*engine.Call, *engine.Steps) error {
	return func(c *engine.Call, s *engine.Steps) error {
		last := len(c.Args) - 1
		timeout, err := Timeout(c, last)
		if err != nil {
			return err
		}
		switch key, err := firstOfType(c, s, typeName, c.Args[1:last]); {
		case err != nil:
			return err
		case key < 0:
			return c.Block(timeout, c.Args[1:last]...)
		default:
			return s.Relay(s.Send(c.Spec.Name, c.Args[1+key], c.Args[last]))
		}
	}
}

// SplitMultiPop returns the Split of LMPOP and its kin, whose ends have those names.
func SplitMultiPop(typeName, low, high string) func(*engine.Call, *engine.Steps) error {
	return func(c *engine.Call, s *engine.Steps) error {
		countAt, waits := c.Spec.Keys[0].Index, c.Spec.Flags&engine.Blocking != 0
		p, err := ParseMultiPop(c, countAt, low, high)
		var timeout time.Duration
		if err == nil && waits {
			timeout, err = Timeout(c, 1)
		}
		if err != nil {
			return err
		}
		switch key, err := firstOfType(c, s, typeName, p.Keys); {
		case err != nil:
			return err
		case key >= 0:
			args := slices.Concat(c.Args[1:countAt], [][]byte{[]byte("1"), p.Keys[key]}, c.Args[countAt+1+len(p.Keys):])
			return s.Relay(s.Send(c.Spec.Name, args...))
		case waits:
			return c.Block(timeout, p.Keys...)
		}
		c.Reply.NullArray()
		return nil
	}
}

// firstOfType returns the index of the first key that is there, or -1. It asks other shards
// only if the home's leading keys are missing, and then about all the rest at once.
// A waiter goes on waiting if a key has become another type.
func firstOfType(c *engine.Call, s *engine.Steps, typeName string, keys [][]byte) (int, error) {
	var types []*engine.Step
	for i, key := range keys {
		if i == len(types) {
			batch := keys[i:]
			if s.IsLocal(key) {
				batch = batch[:1]
			}
			for _, key := range batch {
				types = append(types, s.Look("TYPE", key))
			}
			if err := s.Wait(); err != nil {
				return 0, err
			}
		}
		if found, err := engine.IsOfType(types[i].Reply, typeName); found || err != nil && !c.Woken() {
			return i, err
		}
	}
	return -1, nil
}
