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
		return c.OK()
	}
	count, err := optionalNumber(c, 10)
	if err != nil {
		return err
	}
	w, entries := c.Reply, f.Refusals.Latest(int(min(max(count, 0), math.MaxInt32)))
	w.Array(len(entries))
	for _, e := range entries {
		w.Map(10)
		w.Field("count").Int(e.Count)
		w.Field("reason").BulkString(e.Reason.String())
		w.Field("context").BulkString(e.Context)
		w.Field("object").BulkString(e.Object)
		w.Field("username").BulkString(e.User)
		w.Field("age-seconds").Double(float64(time.Since(e.Updated).Milliseconds()) / 1000)
		w.Field("client-info").BulkString(e.Client)
		w.Field("entry-id").Int(e.ID)
		w.Field("timestamp-created").Int(e.Created.UnixMilli())
		w.Field("timestamp-last-updated").Int(e.Updated.UnixMilli())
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
