package listcmd

import (
	"slices"
	"time"

	"shoal/internal/commands/ordered"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

func moveCommands() []*engine.Spec {
	moving := func(name string, arity int, flags engine.Flags, summary string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: arity, Flags: growing | flags, Summary: summary, Run: move,
			Keys: []engine.KeySpec{engine.Key(1, keyPopped), engine.Key(2, engine.RW|engine.Inserts)},
		}
	}
	return []*engine.Spec{
		moving("LMOVE", 5, 0, "Moves an element from an end of one list to an end of another."),
		moving("BLMOVE", 6, engine.Blocking, "LMOVE that waits for the first list."),
		moving("RPOPLPUSH", 3, 0, "LMOVE from the tail to the head."),
		moving("BRPOPLPUSH", 4, engine.Blocking, "RPOPLPUSH that waits for the first list."),
	}
}

// parseEnds reads the two ends, which without arguments are RPOPLPUSH's.
func parseEnds(ends [][]byte) (fromTail, toTail bool, err error) {
	if len(ends) == 0 {
		return true, false, nil
	}
	for _, end := range ends {
		if !engine.Is(end, "LEFT") && !engine.Is(end, "RIGHT") {
			return false, false, engine.ErrSyntax
		}
	}
	return engine.Is(ends[0], "RIGHT"), engine.Is(ends[1], "RIGHT"), nil
}

func move(c *engine.Call) error {
	args, waits := c.Args, c.Spec.Flags&engine.Blocking != 0
	if waits {
		args = args[:len(args)-1]
	}
	fromTail, toTail, err := parseEnds(args[3:])
	var timeout time.Duration
	if err == nil && waits {
		timeout, err = ordered.Timeout(c, len(args))
	}
	if err != nil {
		return err
	}
	// Looking a key up may expire it, so do that before a list is open.
	_, _, targetErr := c.Edit(args[2], value.List)
	source, found, err := firstList(c, args[1])
	switch {
	case err != nil:
		return err
	case !found && waits && c.CanBlock():
		return c.Block(timeout, args[1])
	case !found:
		c.Reply.Null()
		return nil
	case targetErr != nil:
		source.Close()
		return targetErr
	}
	var digits pack.Digits
	cursor := source.End(fromTail)
	element := slices.Clone(cursor.Step(fromTail).Text(&digits))
	source.Drop(1, fromTail)
	target := source // so that a list of one that is rotated keeps its expiry
	emptied := false
	if string(args[1]) != string(args[2]) {
		emptied = source.Len() == 0
		source.save(c, engine.Event{}) // its events follow the target's
		target, _ = edit(c, args[2])   // its type has been checked
	}
	target.Push(element, toTail)
	target.save(c, onPush(toTail))
	if c.Notify(onPop(fromTail), args[1]); emptied {
		c.Notify(engine.Deleted, args[1])
	}
	if c.Reply.Bulk(element); waits {
		c.LogCommand(c.Spec.Name[len("B"):], args[1:]...)
	}
	return nil
}
