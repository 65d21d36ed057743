package bitmapcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onSetBit = engine.Event{Class: config.StringEvents, Name: "setbit"}
	onSet    = engine.Event{Class: config.StringEvents, Name: "set"}
)
