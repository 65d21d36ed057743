package trackingcmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/tracking"
	"shoal/internal/wire/resp"
)

// Each change to a key costs a lookup for each length of prefix in use.
const (
	maxPrefixes     = 1024
	maxPrefixLength = 1024
)

// Request is the options of one CLIENT TRACKING.
type Request struct {
	Redirect                         int64
	Prefixes                         []string
	broadcast, optIn, optOut, noLoop bool
	name                             uint64
}

// registration takes its client out of the table at RESET and at its end.
type registration struct{ table *tracking.Table }

// Detach implements clients.Detacher.
func (r *registration) Detach(c *clients.Client) {
	if c.Tracker != nil {
		r.table.Set(c.Tracker, nil)
		c.Tracker = nil
		c.SayCaching(false)
		c.Label(func(l *clients.Labels) { l.Tracking = clients.TrackingLabel{} })
	}
}

func (f Family) setTracking(c *engine.Call) error {
	if c.Client.Shared && c.Is(2, "FOR") {
		return f.trackFor(c)
	}
	if c.Client.TrackedFor() != 0 {
		c.Client.EndExceptions() // the tracker is another's
	}
	r, err := Parse(c.Args, func(id int64) bool { return f.Clients.Get(id) != nil }, c.Client.Shared)
	if err != nil {
		return err
	}
	client, own := c.Client, clients.Attached[registration](c.Client)
	own.table = f.Table
	switch {
	case c.Is(2, "OFF"):
		own.Detach(client)
	case c.Is(2, "ON"):
		o, err := r.Options(client.Tracker.Options())
		if err != nil {
			return err
		}
		if client.Tracker == nil {
			client.Tracker = own.table.NewTracker()
		}
		o.Invalidate = messenger{f.Clients, client, r.Redirect}.invalidate
		client.Label(func(l *clients.Labels) {
			l.Tracking = clients.TrackingLabel{On: true, Broadcast: r.broadcast, Redirect: r.Redirect}
		})
		own.table.Set(client.Tracker, o)
	default:
		return engine.ErrSyntax
	}
	return c.OK()
}

// trackFor takes "CLIENT TRACKING FOR name [CACHING]". A proxy's clients share their connections, so each
// hears of changes on one of its own, where it has turned tracking on with "NAME name".
func (f Family) trackFor(c *engine.Call) error {
	said := len(c.Args) == 5 && c.Is(4, "CACHING")
	if len(c.Args) != 4 && !said || c.InTransaction() || c.Client.Status().Tracking.On {
		return engine.ErrSyntax
	}
	c.Client.TrackFor(f.Table, parseName(c.Args[3]), said)
	return c.OK()
}

// parseName returns 0, which names nobody, for what is no number.
func parseName(arg []byte) uint64 {
	name, _ := strconv.ParseUint(string(arg), 10, 64)
	return name
}

// Parse reads the options. exists says whether a client has that id, and shared that a proxy asks.
func Parse(args [][]byte, exists func(id int64) bool, shared bool) (r Request, _ error) {
	for i := 3; i < len(args); i++ {
		switch more := i+1 < len(args); {
		case engine.Is(args[i], "REDIRECT") && more:
			if i++; r.Redirect != 0 {
				return r, errors.New("A client can only redirect to a single other client")
			}
			var ok bool
			if r.Redirect, ok = resp.ParseInt(args[i]); !ok {
				return r, engine.ErrNotInteger
			}
			if !exists(r.Redirect) {
				return r, errors.New("The client ID you want redirect to does not exist")
			}
		case engine.Is(args[i], "PREFIX") && more:
			if i++; len(args[i]) > maxPrefixLength {
				return r, fmt.Errorf("A prefix cannot be longer than %d bytes.", maxPrefixLength)
			}
			r.Prefixes = append(r.Prefixes, string(args[i]))
		case engine.Is(args[i], "BCAST"):
			r.broadcast = true
		case engine.Is(args[i], "OPTIN"):
			r.optIn = true
		case engine.Is(args[i], "OPTOUT"):
			r.optOut = true
		case engine.Is(args[i], "NOLOOP"):
			r.noLoop = true
		case engine.Is(args[i], "NAME") && more && shared:
			i++
			r.name = parseName(args[i])
		default:
			return r, engine.ErrSyntax
		}
	}
	return r, nil
}

// Options returns what the request makes of a client's old options, which may be nil.
func (r Request) Options(old *tracking.Options) (*tracking.Options, error) {
	const reenable = "before disabling tracking for this client, and then re-enabling it with a different mode."
	o := &tracking.Options{NoLoop: r.noLoop, Name: r.name}
	switch {
	case !r.broadcast && len(r.Prefixes) > 0:
		return nil, errors.New("PREFIX option requires BCAST mode to be enabled")
	case old != nil && r.broadcast != (old.Mode == tracking.Broadcast):
		return nil, errors.New("You can't switch BCAST mode on/off " + reenable)
	case r.broadcast && (r.optIn || r.optOut):
		return nil, errors.New("OPTIN and OPTOUT are not compatible with BCAST")
	case r.optIn && r.optOut:
		return nil, errors.New("You can't specify both OPTIN mode and OPTOUT mode")
	case old != nil && (r.optIn && old.Mode == tracking.OptOut || r.optOut && old.Mode == tracking.OptIn):
		return nil, errors.New("You can't switch OPTIN/OPTOUT mode " + reenable)
	case r.optIn:
		o.Mode = tracking.OptIn
	case r.optOut:
		o.Mode = tracking.OptOut
	case r.broadcast:
		if o.Mode = tracking.Broadcast; old != nil {
			o.Prefixes = old.Prefixes
		}
		var err error
		o.Prefixes, err = addPrefixes(o.Prefixes, r.Prefixes)
		return o, err
	}
	return o, nil
}

// addPrefixes returns both lists as one, sorted. To add none is to add the empty prefix.
func addPrefixes(existing, added []string) ([]string, error) {
	if len(existing)+len(added) > maxPrefixes {
		return nil, fmt.Errorf("A client cannot have more than %d prefixes.", maxPrefixes)
	}
	for i, prefix := range added {
		if err := checkOverlap(prefix, existing, "an existing"); err != nil {
			return nil, err
		}
		if err := checkOverlap(prefix, added[i+1:], "another provided"); err != nil {
			return nil, err
		}
	}
	if len(added) == 0 {
		added = []string{""}
	}
	all := slices.Concat(existing, added)
	slices.Sort(all)
	return slices.Compact(all), nil
}

func checkOverlap(prefix string, others []string, which string) error {
	for _, other := range others {
		if strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) {
			return fmt.Errorf("Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap.", prefix, which, other)
		}
	}
	return nil
}
