package setcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onAdd    = engine.Event{Class: config.SetEvents, Name: "sadd"}
	onRemove = engine.Event{Class: config.SetEvents, Name: "srem"}
	onPop    = engine.Event{Class: config.SetEvents, Name: "spop"}
)

func onStore(c *engine.Call) engine.Event {
	return engine.Event{Class: config.SetEvents, Name: c.Spec.FullName()}
}
