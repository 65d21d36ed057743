package keycmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onRenameFrom = command.Event{Class: config.GenericEvents, Name: "rename_from"}
	onRenameTo   = command.Event{Class: config.GenericEvents, Name: "rename_to"}
	onCopyTo     = command.Event{Class: config.GenericEvents, Name: "copy_to"}
)
