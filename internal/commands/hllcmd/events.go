package hllcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onAdd = engine.Event{Class: config.StringEvents, Name: "pfadd"}
)
