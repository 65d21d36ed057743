package zsetcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onAdd       = engine.Event{Class: config.SortedSetEvents, Name: "zadd"}
	onIncrement = engine.Event{Class: config.SortedSetEvents, Name: "zincr"}
	onPopMin    = engine.Event{Class: config.SortedSetEvents, Name: "zpopmin"}
	onPopMax    = engine.Event{Class: config.SortedSetEvents, Name: "zpopmax"}
)

// ownEvent is the event that is named after the command.
func ownEvent(c *engine.Call) engine.Event {
	return engine.Event{Class: config.SortedSetEvents, Name: c.Spec.FullName()}
}
