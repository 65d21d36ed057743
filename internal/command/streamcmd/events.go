package streamcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onAdd            = command.Event{Class: config.StreamEvents, Name: "xadd"}
	onTrim           = command.Event{Class: config.StreamEvents, Name: "xtrim"}
	onDelete         = command.Event{Class: config.StreamEvents, Name: "xdel"}
	onSetID          = command.Event{Class: config.StreamEvents, Name: "xsetid"}
	onCreateGroup    = command.Event{Class: config.StreamEvents, Name: "xgroup-create"}
	onMoveGroup      = command.Event{Class: config.StreamEvents, Name: "xgroup-setid"}
	onDestroyGroup   = command.Event{Class: config.StreamEvents, Name: "xgroup-destroy"}
	onCreateConsumer = command.Event{Class: config.StreamEvents, Name: "xgroup-createconsumer"}
	onRemoveConsumer = command.Event{Class: config.StreamEvents, Name: "xgroup-delconsumer"}
)
