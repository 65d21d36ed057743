// Package trackingcmd holds the CLIENT subcommands of client-side caching, and
// the messages that tell a client what is stale. It may import whatever a command
// family may.
package trackingcmd

import (
	"errors"

	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/tracking"
	"shoal/internal/wire/resp"
)

// Family is who caches which keys.
type Family struct {
	Table   *tracking.Table
	Clients *clients.Registry
}

// Commands returns the family.
func (f Family) Commands() []*engine.Spec {
	const flags = engine.NoScript | engine.Loading | engine.Stale
	return []*engine.Spec{{
		Name: "CLIENT", Arity: -2, Group: engine.Connection,
		Subcommands: []*engine.Spec{{
			Name: "TRACKING", Arity: -3, Flags: flags,
			Summary:    "Turns invalidation messages for a client-side cache ON or OFF.",
			Difference: "Also invalidates when a slot leaves or the node's role changes: see [client-side caching](client-side-caching.md).",
			Run:        f.setTracking,
		}, {
			Name: "CACHING", Arity: 3, Flags: flags | engine.AllowBusy,
			Summary: "Says whether the keys of the next command are tracked: YES under OPTIN, NO under OPTOUT.",
			Run:     caching,
		}, {
			Name: "GETREDIR", Arity: 2, Flags: flags | engine.AllowBusy,
			Summary: "Returns the id of the client that gets this one's invalidations.",
			Run: func(c *engine.Call) error {
				c.Reply.Int(c.Client.Status().Tracking.Redirection())
				return nil
			},
		}, {
			Name: "TRACKINGINFO", Arity: 2, Flags: flags,
			Summary: "Describes this connection's tracking.",
			Run:     trackingInfo,
		}},
	}}
}

// Info returns the family's fields of INFO.
func (f Family) Info() []engine.InfoSection {
	return []engine.InfoSection{
		{Name: "Clients", Write: func(info *engine.Info) { info.Int("tracking_clients", f.Table.Counts().Clients) }},
		{Name: "Stats", Write: func(info *engine.Info) {
			counts := f.Table.Counts()
			info.Int("tracking_total_keys", counts.Keys)
			info.Int("tracking_total_items", counts.Items)
			info.Int("tracking_total_prefixes", counts.Prefixes)
		}},
	}
}

// CheckCaching returns why a client with those options, or none, may not say CLIENT CACHING with that word.
func CheckCaching(o *tracking.Options, word []byte) error {
	switch yes := engine.Is(word, "YES"); {
	case o == nil:
		return errors.New("CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !engine.Is(word, "NO"):
		return engine.ErrSyntax
	case yes && o.Mode != tracking.OptIn:
		return errors.New("CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && o.Mode != tracking.OptOut:
		return errors.New("CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	return nil
}

func caching(c *engine.Call) error {
	if err := CheckCaching(c.Client.Tracker.Options(), c.Args[2]); err != nil {
		return err
	}
	c.Client.SayCaching(true)
	return c.OK()
}

func trackingInfo(c *engine.Call) error {
	WriteInfo(c.Reply, c.Client.Status().Tracking, c.Client.Tracker.Options(), c.Client.CachingSaid())
	return nil
}

// WriteInfo writes the reply of CLIENT TRACKINGINFO. said means that CLIENT CACHING is in force.
func WriteInfo(w *resp.Writer, label clients.TrackingLabel, options *tracking.Options, said bool) {
	var o tracking.Options
	if label.On {
		o = *options
	}
	w.Map(3)
	w.BulkString("flags")
	start, count := w.Mark(), 0
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"on", label.On}, {"off", !label.On}, {"bcast", label.Broadcast},
		{"optin", o.Mode == tracking.OptIn}, {"caching-yes", o.Mode == tracking.OptIn && said},
		{"optout", o.Mode == tracking.OptOut}, {"caching-no", o.Mode == tracking.OptOut && said},
		{"noloop", o.NoLoop}, {"broken_redirect", label.Broken},
	} {
		if flag.set {
			w.BulkString(flag.name)
			count++
		}
	}
	w.SetAt(start, count)
	w.Field("redirect").Int(label.Redirection())
	w.Field("prefixes").Strings(o.Prefixes)
}
