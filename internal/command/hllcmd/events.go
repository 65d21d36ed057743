package hllcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onAdd = command.Event{Class: config.StringEvents, Name: "pfadd"}
)
