package geocmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onSearchStore = command.Event{Class: config.SortedSetEvents, Name: "geosearchstore"}
	onRadiusStore = command.Event{Class: config.SortedSetEvents, Name: "georadiusstore"}
)
