package connectioncmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
)

// seen is a client, and its status at one moment.
type seen struct {
	*clients.Client
	status clients.Status
}

// filter chooses clients for CLIENT KILL and CLIENT LIST.
type filter func(seen) bool

// matching returns the clients that pass every filter.
func (f Family) matching(filters ...filter) []*clients.Client {
	return slices.DeleteFunc(f.Clients.All(), func(client *clients.Client) bool {
		s := seen{client, client.Status()}
		return slices.ContainsFunc(filters, func(passes filter) bool { return !passes(s) })
	})
}

// parseFilters reads all the arguments. As in Valkey, an option that is repeated takes
// its last value, but ids add up.
func (f Family) parseFilters(c *engine.Call, skipSelf bool) ([]filter, error) {
	byOption := map[string]filter{"SKIPME": skipping(c, skipSelf)}
	ids := map[string]idSet{"ID": {}, "NOT-ID": {}}
	for i := 2; i < len(c.Args); {
		if i+1 == len(c.Args) {
			return nil, engine.ErrSyntax
		}
		option := strings.ToUpper(string(c.Args[i]))
		var passes filter
		var err error
		if set := ids[option]; set != nil {
			passes = func(s seen) bool { return set[s.ID] }
			i, err = set.parse(c, i+1)
		} else {
			passes, err = f.parseFilter(c, option, i+1)
			i += 2
		}
		if err != nil {
			return nil, err
		}
		negated := strings.HasPrefix(option, "NOT-")
		byOption[option] = func(s seen) bool { return passes(s) != negated }
	}
	return slices.Collect(maps.Values(byOption)), nil
}

type idSet map[int64]bool

// parse adds the ids from argument i on, and returns where they end.
func (set idSet) parse(c *engine.Call, i int) (end int, _ error) {
	for end = i; end < len(c.Args); end++ {
		id, err := c.Int(end)
		switch {
		case err != nil && end == i:
			return end, engine.ErrSyntax
		case err != nil:
			return end, nil //nolint:nilerr // the word is the next option
		case id < 1:
			return end, errors.New("client-id should be greater than 0")
		}
		set[id] = true
	}
	return end, nil
}

// texts are the filters that compare a text.
var texts = map[string]func(seen) string{
	"ADDR":     func(s seen) string { return s.status.Address(s.Remote) },
	"LADDR":    func(s seen) string { return s.status.Address(s.Local) },
	"NAME":     func(s seen) string { return s.status.Name },
	"LIB-NAME": func(s seen) string { return s.status.LibName },
	"LIB-VER":  func(s seen) string { return s.status.LibVersion },
	"IP": func(s seen) string {
		if s.status.UnixSocket != "" {
			return ""
		}
		return s.Remote.Addr().String()
	},
}

// withText is passed by no client that lacks the text, so that an unset variable in a script kills nobody.
func withText(option string, want []byte) filter {
	text := texts[option]
	return func(s seen) bool { return len(want) > 0 && text(s) == string(want) }
}

// parseFilter reads the value at argument i. The caller applies the option's NOT-.
func (f Family) parseFilter(c *engine.Call, option string, i int) (filter, error) {
	switch name, value := strings.TrimPrefix(option, "NOT-"), c.Args[i]; {
	case texts[name] != nil:
		return withText(name, value), nil
	case name == "TYPE":
		return parseType(value)
	case name == "USER":
		user := f.Users.Get(string(value))
		if user == nil {
			return nil, fmt.Errorf("No such user '%.128s'", value)
		}
		return func(s seen) bool { return s.status.User == user }, nil
	case name == "FLAGS":
		// These are all of Valkey's, of which some are never set here.
		return withLetters("flags", string(value), "AbBcdeEiIMNOPrRStTuUx", func(s seen) string { return s.Flags(s.status) })
	case name == "CAPA":
		return withLetters("capa", string(value), "r", func(s seen) string { return s.status.Capabilities() })
	case name == "DB":
		return inDatabase(c, option, i)
	case option == "MAXAGE":
		return since(c, i, "maxage", func(s seen) time.Time { return s.Created })
	case option == "IDLE":
		return since(c, i, "idle", func(s seen) time.Time { return s.status.LastActive })
	case option == "SKIPME" && (c.Is(i, "YES") || c.Is(i, "NO")):
		return skipping(c, c.Is(i, "YES")), nil
	}
	return nil, engine.ErrSyntax
}

func inDatabase(c *engine.Call, option string, i int) (filter, error) {
	if _, err := c.Int(i); err != nil {
		return nil, fmt.Errorf("%s is not an integer or out of range", option)
	}
	db, err := c.Database(i)
	if err != nil {
		return nil, fmt.Errorf("%s number should be between 0 and %d", option, c.DatabaseCount()-1)
	}
	return func(s seen) bool { return s.status.DB == db }, nil
}

func skipping(c *engine.Call, skipSelf bool) filter {
	return func(s seen) bool { return !skipSelf || s.Client != c.Client }
}

func parseType(name []byte) (filter, error) {
	switch strings.ToLower(string(name)) {
	case "normal":
		return func(s seen) bool { return !s.status.Replica && !s.status.Master && !s.Subscriber.Any() }, nil
	case "replica", "slave":
		return func(s seen) bool { return s.status.Replica }, nil
	case "master", "primary":
		return func(s seen) bool { return s.status.Master }, nil
	case "pubsub":
		return func(s seen) bool { return s.Subscriber.Any() }, nil
	}
	return nil, fmt.Errorf("Unknown client type '%.128s'", name)
}

// withLetters chooses the clients that have every one of the wanted letters.
func withLetters(what, wanted, known string, letters func(seen) string) (filter, error) {
	if strings.Trim(wanted, known) != "" {
		return nil, fmt.Errorf("Unknown %s found in the provided filter: %.128s", what, wanted)
	}
	// Without repetitions, so that the cost for each client is bounded.
	distinct := string(slices.Compact(slices.Sorted(slices.Values([]byte(wanted)))))
	return func(s seen) bool { return strings.Trim(distinct, letters(s)) == "" }, nil
}

// since chooses the clients for which a moment lies at least so many seconds back.
func since(c *engine.Call, i int, what string, moment func(seen) time.Time) (filter, error) {
	seconds, err := c.Int(i)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not an integer or out of range", what)
	case seconds < 1:
		return nil, fmt.Errorf("%s should be greater than 0", what)
	}
	now := time.Now()
	return func(s seen) bool { return int64(now.Sub(moment(s))/time.Second) >= seconds }, nil
}
