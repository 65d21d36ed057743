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
			Name: name, Arity: arity, Flags: growing | flags, Summary: summary, Run: move, Split: splitMove,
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

// moveOptions is what LMOVE or one of its relatives asks for.
type moveOptions struct {
	fromTail, toTail, waits bool
	timeout                 time.Duration
}

func parseMove(c *engine.Call) (m moveOptions, err error) {
	ends := c.Args[3:]
	if m.waits = c.Spec.Flags&engine.Blocking != 0; m.waits {
		ends = ends[:len(ends)-1]
	}
	if m.fromTail, m.toTail, err = parseEnds(ends); err == nil && m.waits {
		m.timeout, err = ordered.Timeout(c, len(c.Args)-1)
	}
	return m, err
}

// findNothing ends a command whose source is missing.
func (m moveOptions) findNothing(c *engine.Call) error {
	if m.waits && c.CanBlock() {
		return c.Block(m.timeout, c.Args[1])
	}
	c.Reply.Null()
	return nil
}

func move(c *engine.Call) error {
	m, err := parseMove(c)
	if err != nil {
		return err
	}
	args, fromTail, toTail := c.Args, m.fromTail, m.toTail
	// Looking a key up may expire it, so do that before a list is open.
	_, _, targetErr := c.Edit(args[2], value.List)
	source, found, err := firstList(c, args[1])
	switch {
	case err != nil:
		return err
	case !found:
		return m.findNothing(c)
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
	if c.Reply.Bulk(element); m.waits {
		c.LogCommand(c.Spec.Name[len("B"):], args[1:len(args)-1]...)
	}
	return nil
}
