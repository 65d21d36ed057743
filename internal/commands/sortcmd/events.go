package sortcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onStore = engine.Event{Class: config.ListEvents, Name: "sortstore"}
)
