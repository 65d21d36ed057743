package listcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onLPush  = command.Event{Class: config.ListEvents, Name: "lpush"}
	onRPush  = command.Event{Class: config.ListEvents, Name: "rpush"}
	onLPop   = command.Event{Class: config.ListEvents, Name: "lpop"}
	onRPop   = command.Event{Class: config.ListEvents, Name: "rpop"}
	onInsert = command.Event{Class: config.ListEvents, Name: "linsert"}
	onSet    = command.Event{Class: config.ListEvents, Name: "lset"}
	onRemove = command.Event{Class: config.ListEvents, Name: "lrem"}
	onTrim   = command.Event{Class: config.ListEvents, Name: "ltrim"}
)

func onPush(tail bool) command.Event {
	if tail {
		return onRPush
	}
	return onLPush
}

func onPop(tail bool) command.Event {
	if tail {
		return onRPop
	}
	return onLPop
}
