package zsetcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onAdd       = command.Event{Class: config.SortedSetEvents, Name: "zadd"}
	onIncrement = command.Event{Class: config.SortedSetEvents, Name: "zincr"}
	onPopMin    = command.Event{Class: config.SortedSetEvents, Name: "zpopmin"}
	onPopMax    = command.Event{Class: config.SortedSetEvents, Name: "zpopmax"}
)

// ownEvent is the event that is named after the command.
func ownEvent(c *command.Call) command.Event {
	return command.Event{Class: config.SortedSetEvents, Name: c.Spec.FullName()}
}
