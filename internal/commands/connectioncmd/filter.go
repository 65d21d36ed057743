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
	"shoal/internal/wire/resp"
)

// Filter chooses clients for CLIENT KILL and CLIENT LIST.
type Filter func(*clients.Listing) bool

// Query is one of those requests, with what is needed to read it.
type Query struct {
	Args [][]byte
	// Self is the id of the client that sent it.
	Self      int64
	HasUser   func(name string) bool
	Databases int
}

func (f Family) query(c *engine.Call) Query {
	return Query{Args: c.Args, Self: c.Client.ID, HasUser: func(name string) bool { return f.Users.Get(name) != nil }, Databases: c.DatabaseCount()}
}

// matching returns the clients that pass a filter.
func (f Family) matching(passes Filter) []*clients.Client {
	return slices.DeleteFunc(f.Clients.All(), func(client *clients.Client) bool { return !passes(new(client.Listing())) })
}

// ByAddress reports whether it is the old form of KILL, which has only an address.
func (q Query) ByAddress() bool { return len(q.Args) == 3 && engine.Is(q.Args[1], "KILL") }

// Filter reads all the arguments. As in Valkey, an option that is repeated takes
// its last value, but ids add up.
func (q Query) Filter() (Filter, error) {
	if q.ByAddress() {
		return withText("ADDR", q.Args[2]), nil
	}
	byOption := map[string]Filter{"SKIPME": q.skipping(engine.Is(q.Args[1], "KILL"))}
	ids := map[string]idSet{"ID": {}, "NOT-ID": {}}
	for i := 2; i < len(q.Args); {
		if i+1 == len(q.Args) {
			return nil, engine.ErrSyntax
		}
		option := strings.ToUpper(string(q.Args[i]))
		var passes Filter
		var err error
		if set := ids[option]; set != nil {
			passes = func(s *clients.Listing) bool { return set[s.ID] }
			i, err = set.parse(q.Args, i+1)
		} else {
			passes, err = q.parseFilter(option, i+1)
			i += 2
		}
		if err != nil {
			return nil, err
		}
		negated := strings.HasPrefix(option, "NOT-")
		byOption[option] = func(s *clients.Listing) bool { return passes(s) != negated }
	}
	filters := slices.Collect(maps.Values(byOption))
	return func(s *clients.Listing) bool {
		return !slices.ContainsFunc(filters, func(passes Filter) bool { return !passes(s) })
	}, nil
}

type idSet map[int64]bool

// parse adds the ids from argument i on, and returns where they end.
func (set idSet) parse(args [][]byte, i int) (end int, _ error) {
	for end = i; end < len(args); end++ {
		id, ok := resp.ParseInt(args[end])
		switch {
		case !ok && end == i:
			return end, engine.ErrSyntax
		case !ok:
			return end, nil // the word is the next option
		case id < 1:
			return end, errors.New("client-id should be greater than 0")
		}
		set[id] = true
	}
	return end, nil
}

// texts are the filters that compare a text.
var texts = map[string]func(*clients.Listing) string{
	"ADDR":     func(s *clients.Listing) string { return s.Address(s.Remote) },
	"LADDR":    func(s *clients.Listing) string { return s.Address(s.Local) },
	"NAME":     func(s *clients.Listing) string { return s.Name },
	"LIB-NAME": func(s *clients.Listing) string { return s.LibName },
	"LIB-VER":  func(s *clients.Listing) string { return s.LibVersion },
	"IP": func(s *clients.Listing) string {
		if s.UnixSocket != "" {
			return ""
		}
		return s.Remote.Addr().String()
	},
}

// withText is passed by no client that lacks the text, so that an unset variable in a script kills nobody.
func withText(option string, want []byte) Filter {
	text := texts[option]
	return func(s *clients.Listing) bool { return len(want) > 0 && text(s) == string(want) }
}

// parseFilter reads the value at argument i. The caller applies the option's NOT-.
func (q Query) parseFilter(option string, i int) (Filter, error) {
	switch name, value := strings.TrimPrefix(option, "NOT-"), q.Args[i]; {
	case texts[name] != nil:
		return withText(name, value), nil
	case name == "TYPE":
		return parseType(value)
	case name == "USER":
		user := string(value)
		if !q.HasUser(user) {
			return nil, fmt.Errorf("No such user '%.128s'", value)
		}
		return func(s *clients.Listing) bool { return s.UserName == user }, nil
	case name == "FLAGS":
		// These are all of Valkey's, of which some are never set here.
		return withLetters("flags", string(value), "AbBcdeEiIMNOPrRStTuUx", (*clients.Listing).Flags)
	case name == "CAPA":
		return withLetters("capa", string(value), "r", func(s *clients.Listing) string { return s.Capabilities() })
	case name == "DB":
		return q.inDatabase(option, value)
	case option == "MAXAGE":
		return since(value, "maxage", func(s *clients.Listing) time.Time { return s.Created })
	case option == "IDLE":
		return since(value, "idle", func(s *clients.Listing) time.Time { return s.LastActive })
	case option == "SKIPME" && (engine.Is(value, "YES") || engine.Is(value, "NO")):
		return q.skipping(engine.Is(value, "YES")), nil
	}
	return nil, engine.ErrSyntax
}

func (q Query) inDatabase(option string, value []byte) (Filter, error) {
	db, ok := resp.ParseInt(value)
	if !ok {
		return nil, fmt.Errorf("%s is not an integer or out of range", option)
	}
	if db < 0 || db >= int64(q.Databases) {
		return nil, fmt.Errorf("%s number should be between 0 and %d", option, q.Databases-1)
	}
	return func(s *clients.Listing) bool { return int64(s.DB) == db }, nil
}

func (q Query) skipping(skipSelf bool) Filter {
	return func(s *clients.Listing) bool { return !skipSelf || s.ID != q.Self }
}

func parseType(name []byte) (Filter, error) {
	switch strings.ToLower(string(name)) {
	case "normal":
		return func(s *clients.Listing) bool { return !s.Replica && !s.Master && !s.Subscribed() }, nil
	case "replica", "slave":
		return func(s *clients.Listing) bool { return s.Replica }, nil
	case "master", "primary":
		return func(s *clients.Listing) bool { return s.Master }, nil
	case "pubsub":
		return func(s *clients.Listing) bool { return s.Subscribed() }, nil
	}
	return nil, fmt.Errorf("Unknown client type '%.128s'", name)
}

// withLetters chooses the clients that have every one of the wanted letters.
func withLetters(what, wanted, known string, letters func(*clients.Listing) string) (Filter, error) {
	if strings.Trim(wanted, known) != "" {
		return nil, fmt.Errorf("Unknown %s found in the provided filter: %.128s", what, wanted)
	}
	// Without repetitions, so that the cost for each client is bounded.
	distinct := string(slices.Compact(slices.Sorted(slices.Values([]byte(wanted)))))
	return func(s *clients.Listing) bool { return strings.Trim(distinct, letters(s)) == "" }, nil
}

// since chooses the clients for which a moment lies at least so many seconds back.
func since(value []byte, what string, moment func(*clients.Listing) time.Time) (Filter, error) {
	seconds, ok := resp.ParseInt(value)
	switch {
	case !ok:
		return nil, fmt.Errorf("%s is not an integer or out of range", what)
	case seconds < 1:
		return nil, fmt.Errorf("%s should be greater than 0", what)
	}
	now := time.Now()
	return func(s *clients.Listing) bool { return int64(now.Sub(moment(s))/time.Second) >= seconds }, nil
}
