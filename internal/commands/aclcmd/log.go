package aclcmd

import (
	"math"
	"time"

	"shoal/internal/engine"
	"shoal/internal/engine/acl"
)

func refusals(c *engine.Call) error {
	if len(c.Args) == 3 && c.Is(2, "RESET") {
		c.Engine.Refusals.Clear()
		c.Reply.OK()
		return nil
	}
	count, err := optionalNumber(c, 10)
	if err != nil {
		return err
	}
	w, entries := c.Reply, c.Engine.Refusals.Latest(int(min(max(count, 0), math.MaxInt32)))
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
func Info(log *acl.Log) engine.InfoSection {
	return engine.InfoSection{Name: "Stats", Write: func(info *engine.Info) {
		info.Int("acl_access_denied_auth", log.Total(acl.DeniedLogin))
		info.Int("acl_access_denied_cmd", log.Total(acl.DeniedCommand))
		info.Int("acl_access_denied_key", log.Total(acl.DeniedKey))
		info.Int("acl_access_denied_channel", log.Total(acl.DeniedChannel))
		info.Int("acl_access_denied_db", log.Total(acl.DeniedDatabase))
	}}
}
