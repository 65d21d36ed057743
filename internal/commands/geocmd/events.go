package geocmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onSearchStore = engine.Event{Class: config.SortedSetEvents, Name: "geosearchstore"}
	onRadiusStore = engine.Event{Class: config.SortedSetEvents, Name: "georadiusstore"}
)
