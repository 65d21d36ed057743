package streamcmd

import (
	"fmt"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

const errNoStream engine.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func groupCommands() []*engine.Spec {
	sub := func(name string, arity int, flags engine.Flags, access engine.Access, summary string, run func(*engine.Call) error) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: arity, Flags: engine.Write | flags, Keys: []engine.KeySpec{engine.Key(2, engine.RW|access)},
			Summary: summary, Run: run,
		}
	}
	return []*engine.Spec{{
		Name: "XGROUP", Arity: -2, Summary: "Manages consumer groups.",
		Subcommands: []*engine.Spec{
			sub("CREATE", -5, engine.DenyOOM, engine.Inserts, "Creates a consumer group.", createGroup),
			sub("SETID", -5, 0, engine.Updates, "Sets the last ID that a group has read.", moveGroup),
			sub("DESTROY", 4, 0, engine.Deletes, "Removes a consumer group.", destroyGroup),
			sub("CREATECONSUMER", 5, engine.DenyOOM, engine.Inserts, "Adds a consumer to a group.", createConsumer),
			sub("DELCONSUMER", 5, 0, engine.Deletes, "Removes a consumer, with its pending entries.", removeConsumer),
		},
	}}
}

func noSuchGroup(c *engine.Call) error {
	return engine.Error(fmt.Sprintf("NOGROUP No such consumer group '%s' for key name '%s'", c.Args[3], c.Args[2]))
}

// editGroup opens the key and the group that follow a subcommand.
func editGroup(c *engine.Call) (opened, *stream.Group, error) {
	s, err := edit(c, c.Args[2])
	g := s.Group(c.Args[3])
	if err == nil && s.missing() {
		err = errNoStream
	} else if err == nil && g == nil {
		err = noSuchGroup(c)
	}
	return s, g, err
}

func parseGroupOptions(c *engine.Call, creating bool) (entriesRead int64, makeStream bool, err error) {
	entriesRead = stream.Unknown
	for i := 5; i < len(c.Args) && err == nil; i++ {
		switch {
		case creating && c.Is(i, "MKSTREAM"):
			makeStream = true
		case i+1 < len(c.Args) && c.Is(i, "ENTRIESREAD"):
			i++
			if entriesRead, err = c.Int(i); entriesRead < stream.Unknown {
				err = engine.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = c.Misused()
		}
	}
	return entriesRead, makeStream, err
}

func createGroup(c *engine.Call) error {
	entriesRead, makeStream, err := parseGroupOptions(c, true)
	if err != nil {
		return err
	}
	s, err := edit(c, c.Args[2])
	switch {
	case err != nil:
		return err
	case s.missing() && !makeStream:
		return errNoStream
	case len(c.Args) > 8:
		return c.Misused()
	case s.missing():
		s.Stream = stream.New(c.Keys.Heap(s.key))
	}
	id := s.LastID
	if string(c.Args[4]) != "$" {
		if id, err = parseID(c.Args[4], 0); err != nil {
			return err
		}
	}
	if s.Group(c.Args[3]) != nil {
		return engine.Error("BUSYGROUP Consumer Group name already exists")
	}
	s.AddGroup(string(c.Args[3]), id, entriesRead)
	s.save(c)
	c.Notify(onCreateGroup, s.key)
	return c.OK()
}

func moveGroup(c *engine.Call) error {
	entriesRead, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	s, g, err := editGroup(c)
	if err != nil {
		return err
	} else if len(c.Args) > 7 {
		return c.Misused()
	}
	id := s.LastID
	if string(c.Args[4]) != "$" {
		if id, err = parseBound(c.Args[4], 0); err != nil {
			return err
		}
	}
	g.MoveTo(id, entriesRead)
	s.save(c)
	c.Notify(onMoveGroup, s.key)
	return c.OK()
}

func destroyGroup(c *engine.Call) error {
	s, g, err := editGroup(c)
	if s.missing() {
		return err
	}
	if c.Reply.Flag(g != nil); g != nil {
		s.RemoveGroup(g)
		s.save(c)
		c.Notify(onDestroyGroup, s.key)
	}
	return nil
}

func createConsumer(c *engine.Call) error {
	s, g, err := editGroup(c)
	if err != nil {
		return err
	}
	isNew := g.Consumer(c.Args[4]) == nil
	if c.Reply.Flag(isNew); isNew {
		g.AddConsumer(string(c.Args[4]), c.Keys.Now)
		s.save(c)
		c.Notify(onCreateConsumer, s.key)
	}
	return nil
}

func removeConsumer(c *engine.Call) error {
	s, g, err := editGroup(c)
	if err != nil {
		return err
	}
	pending := 0
	if consumer := g.Consumer(c.Args[4]); consumer != nil {
		pending = consumer.Pending.Len()
		g.RemoveConsumer(consumer)
		s.save(c)
		c.Notify(onRemoveConsumer, s.key)
	}
	c.Reply.Count(pending)
	return nil
}
