package stringcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onSet         = command.Event{Class: config.StringEvents, Name: "set"}
	onSetRange    = command.Event{Class: config.StringEvents, Name: "setrange"}
	onAppend      = command.Event{Class: config.StringEvents, Name: "append"}
	onIncrBy      = command.Event{Class: config.StringEvents, Name: "incrby"}
	onIncrByFloat = command.Event{Class: config.StringEvents, Name: "incrbyfloat"}
)
