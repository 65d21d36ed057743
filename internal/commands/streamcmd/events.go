package streamcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onAdd            = engine.Event{Class: config.StreamEvents, Name: "xadd"}
	onTrim           = engine.Event{Class: config.StreamEvents, Name: "xtrim"}
	onDelete         = engine.Event{Class: config.StreamEvents, Name: "xdel"}
	onSetID          = engine.Event{Class: config.StreamEvents, Name: "xsetid"}
	onCreateGroup    = engine.Event{Class: config.StreamEvents, Name: "xgroup-create"}
	onMoveGroup      = engine.Event{Class: config.StreamEvents, Name: "xgroup-setid"}
	onDestroyGroup   = engine.Event{Class: config.StreamEvents, Name: "xgroup-destroy"}
	onCreateConsumer = engine.Event{Class: config.StreamEvents, Name: "xgroup-createconsumer"}
	onRemoveConsumer = engine.Event{Class: config.StreamEvents, Name: "xgroup-delconsumer"}
)
