package geocmd

import (
	"slices"

	"shoal/internal/commands/members"
	"shoal/internal/engine"
)

// splitStore has the source's owner search. The handler then searches again, among
// the places that were found and the center, and so finds the same ones.
func splitStore(c *engine.Call, s *engine.Steps) error {
	name, args := withoutStore(c)
	hits := s.Look(name, args...)
	source, err := members.Measure(s, args[:1], "ZCARD")
	if err != nil {
		return err
	}
	// If the center is a member, it is among the arguments. If the search has failed, so will the handler.
	source[0].Narrow(s, append(members.Texts(hits), args[1:]...))
	return engine.Gather(c, s)
}

// withoutStore returns the command that replies with what this one stores.
func withoutStore(c *engine.Call) (name string, args [][]byte) {
	if c.Spec.Name == "GEOSEARCHSTORE" {
		args = slices.Clone(c.Args[2:])
		for i := 1; i < len(args); i++ {
			if engine.Is(args[i], "FROMMEMBER") {
				i++
			} else if engine.Is(args[i], "STOREDIST") {
				args = slices.Delete(args, i, i+1)
				i--
			}
		}
		// One that is now too short must still be a step, which fails.
		for len(args) < -c.Spec.Arity-2 {
			args = append(args, nil)
		}
		return "GEOSEARCH", args
	}
	options := -c.Spec.Arity
	args = slices.Clone(c.Args[1:options])
	for i := options; i < len(c.Args); i++ {
		if isStore(c.Args[i]) {
			i++
		} else {
			args = append(args, c.Args[i])
		}
	}
	return c.Spec.Name + "_RO", args
}
