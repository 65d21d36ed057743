package sortcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onStore = command.Event{Class: config.ListEvents, Name: "sortstore"}
)
