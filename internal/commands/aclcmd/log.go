package aclcmd

import (
	"math"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/acl"
)

func (f *Family) refusals(c *engine.Call) error {
	if len(c.Args) == 3 && c.Is(2, "RESET") {
		f.Refusals.Clear()
		c.Reply.OK()
		return nil
	}
	count, err := optionalNumber(c, 10)
	if err != nil {
		return err
	}
	w, entries := c.Reply, f.Refusals.Latest(int(min(max(count, 0), math.MaxInt32)))
	number := func(name string, n int64) {
		w.BulkString(name)
		w.Int(n)
	}
	w.Array(len(entries))
	for _, e := range entries {
		w.Map(10)
		number("count", e.Count)
		writeField(w, "reason", e.Reason.String())
		writeField(w, "context", e.Context)
		writeField(w, "object", e.Object)
		writeField(w, "username", e.User)
		w.BulkString("age-seconds")
		w.Double(float64(time.Since(e.Updated).Milliseconds()) / 1000)
		writeField(w, "client-info", e.Client)
		number("entry-id", e.ID)
		number("timestamp-created", e.Created.UnixMilli())
		number("timestamp-last-updated", e.Updated.UnixMilli())
	}
	return nil
}

// Info returns INFO's counts of refusals.
func (f *Family) Info() engine.InfoSection {
	return engine.InfoSection{Name: "Stats", Write: func(info *engine.Info) {
		info.Int("acl_access_denied_auth", f.Refusals.Total(acl.DeniedLogin))
		info.Int("acl_access_denied_cmd", f.Refusals.Total(acl.DeniedCommand))
		info.Int("acl_access_denied_key", f.Refusals.Total(acl.DeniedKey))
		info.Int("acl_access_denied_channel", f.Refusals.Total(acl.DeniedChannel))
		info.Int("acl_access_denied_db", f.Refusals.Total(acl.DeniedDatabase))
	}}
}
