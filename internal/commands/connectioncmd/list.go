package connectioncmd

import (
	"errors"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
)

func info(c *engine.Call) error {
	describe(c, []*clients.Client{c.Client})
	return nil
}

func (f Family) list(c *engine.Call) error {
	var found []*clients.Client
	switch {
	case len(c.Args) == 2:
		found = f.Clients.All()
	case len(c.Args) == 4 && c.Is(2, "TYPE"):
		ofType, err := parseType(c.Args[3])
		if err != nil {
			return err
		}
		found = f.matching(c, ofType)
	case len(c.Args) > 3 && c.Is(2, "ID"):
		asked := map[int64]bool{}
		for i := 3; i < len(c.Args); i++ {
			id, err := c.Int(i)
			if err != nil {
				return engine.ErrSyntax
			}
			if id < 1 {
				return errClientID
			}
			asked[id] = true
		}
		found = f.matching(c, func(client *clients.Client) bool { return asked[client.ID] })
	default:
		return engine.ErrSyntax
	}
	describe(c, found)
	return nil
}

var errClientID = errors.New("client-id should be greater than 0")

// describe replies with a line for each client.
func describe(c *engine.Call, found []*clients.Client) {
	c.UpdateStatus()
	now := time.Now()
	var text strings.Builder
	for _, client := range found {
		text.WriteString(client.Describe(now) + "\n")
	}
	c.Reply.Text(text.String())
}
