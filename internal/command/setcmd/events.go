package setcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onAdd    = command.Event{Class: config.SetEvents, Name: "sadd"}
	onRemove = command.Event{Class: config.SetEvents, Name: "srem"}
	onPop    = command.Event{Class: config.SetEvents, Name: "spop"}
)

func onStore(c *command.Call) command.Event {
	return command.Event{Class: config.SetEvents, Name: c.Spec.FullName()}
}
