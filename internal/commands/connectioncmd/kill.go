package connectioncmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
)

// filter chooses clients for CLIENT KILL and CLIENT LIST.
type filter func(*clients.Client) bool

// matching returns the clients that pass every filter.
func (f Family) matching(c *engine.Call, filters ...filter) []*clients.Client {
	found := f.Clients.All()
	for _, passes := range filters {
		found = slices.DeleteFunc(found, func(client *clients.Client) bool { return !passes(client) })
	}
	return found
}

func parseType(name []byte) (filter, error) {
	switch strings.ToLower(string(name)) {
	case "normal":
		return func(c *clients.Client) bool {
			s := c.Status()
			return !s.Replica && !s.Master && !c.Subscriber.Any()
		}, nil
	case "replica", "slave":
		return func(c *clients.Client) bool { return c.Status().Replica }, nil
	case "master", "primary":
		return func(c *clients.Client) bool { return c.Status().Master }, nil
	case "pubsub":
		return func(c *clients.Client) bool { return c.Subscriber.Any() }, nil
	}
	return nil, fmt.Errorf("Unknown client type '%.128s'", name)
}

func fromAddress(address []byte) filter {
	return func(c *clients.Client) bool { return c.Remote.String() == string(address) }
}

func (f Family) kill(c *engine.Call) error {
	if len(c.Args) == 3 {
		if f.closeAll(c, fromAddress(c.Args[2])) == 0 {
			return errors.New("No such client")
		}
		return c.OK()
	}
	// An option that is repeated takes its last value, as in Redis.
	byOption := map[string]filter{"SKIPME": func(other *clients.Client) bool { return other != c.Client }}
	for i := 2; i < len(c.Args); i += 2 {
		if i+1 == len(c.Args) {
			return engine.ErrSyntax
		}
		f, err := f.parseKillOption(c, i)
		if err != nil {
			return err
		}
		byOption[strings.ToUpper(string(c.Args[i]))] = f
	}
	c.Reply.Count(f.closeAll(c, slices.Collect(maps.Values(byOption))...))
	return nil
}

func (f Family) parseKillOption(c *engine.Call, i int) (filter, error) {
	switch value := c.Args[i+1]; {
	case c.Is(i, "ID"):
		id, err := c.Int(i + 1)
		if err != nil {
			return nil, engine.ErrSyntax
		}
		if id < 1 {
			return nil, errClientID
		}
		return func(other *clients.Client) bool { return other.ID == id }, nil
	case c.Is(i, "TYPE"):
		return parseType(value)
	case c.Is(i, "ADDR"):
		return fromAddress(value), nil
	case c.Is(i, "LADDR"):
		return func(other *clients.Client) bool { return other.Local.String() == string(value) }, nil
	case c.Is(i, "USER"):
		user := f.Users.Get(string(value))
		if user == nil {
			return nil, fmt.Errorf("No such user '%.128s'", value)
		}
		return func(other *clients.Client) bool { return other.Status().User == user }, nil
	case c.Is(i, "SKIPME") && (c.Is(i+1, "YES") || c.Is(i+1, "NO")):
		skip := c.Is(i+1, "YES")
		return func(other *clients.Client) bool { return !skip || other != c.Client }, nil
	}
	return nil, engine.ErrSyntax
}

// closeAll closes the matching clients, and the caller only after its reply.
func (f Family) closeAll(c *engine.Call, filters ...filter) int {
	found := f.matching(c, filters...)
	for _, client := range found {
		if client == c.Client {
			c.Hangup()
		} else {
			client.Kill()
		}
	}
	return len(found)
}
