package bitmapcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onSetBit = command.Event{Class: config.StringEvents, Name: "setbit"}
	onSet    = command.Event{Class: config.StringEvents, Name: "set"}
)
