package stringcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onSet         = engine.Event{Class: config.StringEvents, Name: "set"}
	onSetRange    = engine.Event{Class: config.StringEvents, Name: "setrange"}
	onAppend      = engine.Event{Class: config.StringEvents, Name: "append"}
	onIncrBy      = engine.Event{Class: config.StringEvents, Name: "incrby"}
	onIncrByFloat = engine.Event{Class: config.StringEvents, Name: "incrbyfloat"}
)
