package dumpcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onRestore = engine.Event{Class: config.GenericEvents, Name: "restore"}
)
