package connectioncmd

import (
	"errors"

	"shoal/internal/engine"
)

func (f Family) kill(c *engine.Call) error {
	c.UpdateStatus()
	if len(c.Args) == 3 {
		if f.closeAll(c, withText("ADDR", c.Args[2])) == 0 {
			return errors.New("No such client")
		}
		return c.OK()
	}
	filters, err := f.parseFilters(c, true)
	if err != nil {
		return err
	}
	c.Reply.Count(f.closeAll(c, filters...))
	return nil
}

// closeAll closes the matching clients, and the caller only after its reply.
func (f Family) closeAll(c *engine.Call, filters ...filter) int {
	found := f.matching(filters...)
	for _, client := range found {
		if client == c.Client {
			c.Hangup()
		} else {
			client.Kill()
		}
	}
	return len(found)
}
