package dumpcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onRestore = command.Event{Class: config.GenericEvents, Name: "restore"}
)
