package trackingcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/tracking"
)

// Each change to a key costs a lookup for each length of prefix in use.
const (
	maxPrefixes     = 1024
	maxPrefixLength = 1024
)

// request is the options of one CLIENT TRACKING.
type request struct {
	redirect                         int64
	broadcast, optIn, optOut, noLoop bool
	prefixes                         []string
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
	r, err := f.parse(c)
	if err != nil {
		return err
	}
	client, own := c.Client, clients.Attached[registration](c.Client)
	own.table = f.Table
	switch {
	case c.Is(2, "OFF"):
		own.Detach(client)
	case c.Is(2, "ON"):
		o, err := r.options(client.Tracker.Options())
		if err != nil {
			return err
		}
		if client.Tracker == nil {
			client.Tracker = own.table.NewTracker()
		}
		o.Invalidate = messenger{f.Clients, client, r.redirect}.invalidate
		client.Label(func(l *clients.Labels) {
			l.Tracking = clients.TrackingLabel{On: true, Broadcast: r.broadcast, Redirect: r.redirect}
		})
		own.table.Set(client.Tracker, o)
	default:
		return engine.ErrSyntax
	}
	return c.OK()
}

func (f Family) parse(c *engine.Call) (r request, err error) {
	for i := 3; i < len(c.Args); i++ {
		switch more := i+1 < len(c.Args); {
		case c.Is(i, "REDIRECT") && more:
			if i++; r.redirect != 0 {
				return r, errors.New("A client can only redirect to a single other client")
			}
			if r.redirect, err = c.Int(i); err != nil {
				return r, err
			}
			if f.Clients.Get(r.redirect) == nil {
				return r, errors.New("The client ID you want redirect to does not exist")
			}
		case c.Is(i, "PREFIX") && more:
			if i++; len(c.Args[i]) > maxPrefixLength {
				return r, fmt.Errorf("A prefix cannot be longer than %d bytes.", maxPrefixLength)
			}
			r.prefixes = append(r.prefixes, string(c.Args[i]))
		case c.Is(i, "BCAST"):
			r.broadcast = true
		case c.Is(i, "OPTIN"):
			r.optIn = true
		case c.Is(i, "OPTOUT"):
			r.optOut = true
		case c.Is(i, "NOLOOP"):
			r.noLoop = true
		default:
			return r, engine.ErrSyntax
		}
	}
	return r, nil
}

// options returns what the request makes of a client's old options, which may be nil.
func (r request) options(old *tracking.Options) (*tracking.Options, error) {
	const reenable = "before disabling tracking for this client, and then re-enabling it with a different mode."
	o := &tracking.Options{NoLoop: r.noLoop}
	switch {
	case !r.broadcast && len(r.prefixes) > 0:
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
		o.Prefixes, err = addPrefixes(o.Prefixes, r.prefixes)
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
