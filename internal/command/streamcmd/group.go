package streamcmd

import (
	"fmt"

	"shoal/internal/command"
	"shoal/internal/value/stream"
)

const errNoStream command.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func groupCommands() []*command.Spec {
	sub := func(name string, arity int, flags command.Flags, access command.Access, summary string, run func(*command.Call) error) *command.Spec {
		return &command.Spec{
			Name: name, Arity: arity, Flags: command.Write | flags, Keys: []command.KeySpec{command.Key(2, command.RW|access)},
			Summary: summary, Run: run,
		}
	}
	return []*command.Spec{{
		Name: "XGROUP", Arity: -2, Summary: "Manages consumer groups.",
		Subcommands: []*command.Spec{
			sub("CREATE", -5, command.DenyOOM, command.Inserts, "Creates a consumer group.", createGroup),
			sub("SETID", -5, 0, command.Updates, "Sets the last ID that a group has read.", moveGroup),
			sub("DESTROY", 4, 0, command.Deletes, "Removes a consumer group.", destroyGroup),
			sub("CREATECONSUMER", 5, command.DenyOOM, command.Inserts, "Adds a consumer to a group.", createConsumer),
			sub("DELCONSUMER", 5, 0, command.Deletes, "Removes a consumer, with its pending entries.", removeConsumer),
		},
	}}
}

func badSubcommand(c *command.Call, parent string) error {
	return command.Error(fmt.Sprintf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.Args[1], parent))
}

func noSuchGroup(c *command.Call) error {
	return command.Error(fmt.Sprintf("NOGROUP No such consumer group '%s' for key name '%s'", c.Args[3], c.Args[2]))
}

// editGroup opens the key and the group that follow a subcommand.
func editGroup(c *command.Call) (opened, *stream.Group, error) {
	s, err := edit(c, c.Args[2])
	g := s.Group(c.Args[3])
	if err == nil && s.missing() {
		err = errNoStream
	} else if err == nil && g == nil {
		err = noSuchGroup(c)
	}
	return s, g, err
}

func parseGroupOptions(c *command.Call, creating bool) (entriesRead int64, makeStream bool, err error) {
	entriesRead = stream.Unknown
	for i := 5; i < len(c.Args) && err == nil; i++ {
		switch {
		case creating && c.Is(i, "MKSTREAM"):
			makeStream = true
		case i+1 < len(c.Args) && c.Is(i, "ENTRIESREAD"):
			i++
			if entriesRead, err = c.Int(i); entriesRead < stream.Unknown {
				err = command.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = badSubcommand(c, "XGROUP")
		}
	}
	return entriesRead, makeStream, err
}

func createGroup(c *command.Call) error {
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
		return badSubcommand(c, "XGROUP")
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
		return command.Error("BUSYGROUP Consumer Group name already exists")
	}
	s.AddGroup(string(c.Args[3]), id, entriesRead)
	s.save(c)
	c.Notify(onCreateGroup, s.key)
	c.Reply.OK()
	return nil
}

func moveGroup(c *command.Call) error {
	entriesRead, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	s, g, err := editGroup(c)
	if err != nil {
		return err
	} else if len(c.Args) > 7 {
		return badSubcommand(c, "XGROUP")
	}
	id := s.LastID
	if string(c.Args[4]) != "$" {
		if id, err = parseBound(c.Args[4], 0); err != nil {
			return err
		}
	}
	g.LastID, g.Read = id, entriesRead
	s.save(c)
	c.Notify(onMoveGroup, s.key)
	c.Reply.OK()
	return nil
}

func destroyGroup(c *command.Call) error {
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

func createConsumer(c *command.Call) error {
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

func removeConsumer(c *command.Call) error {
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
