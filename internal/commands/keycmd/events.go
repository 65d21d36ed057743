package keycmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onRenameFrom = engine.Event{Class: config.GenericEvents, Name: "rename_from"}
	onRenameTo   = engine.Event{Class: config.GenericEvents, Name: "rename_to"}
	onCopyTo     = engine.Event{Class: config.GenericEvents, Name: "copy_to"}
)
