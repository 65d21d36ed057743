package listcmd

import (
	"shoal/internal/config"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onLPush  = engine.Event{Class: config.ListEvents, Name: "lpush"}
	onRPush  = engine.Event{Class: config.ListEvents, Name: "rpush"}
	onLPop   = engine.Event{Class: config.ListEvents, Name: "lpop"}
	onRPop   = engine.Event{Class: config.ListEvents, Name: "rpop"}
	onInsert = engine.Event{Class: config.ListEvents, Name: "linsert"}
	onSet    = engine.Event{Class: config.ListEvents, Name: "lset"}
	onRemove = engine.Event{Class: config.ListEvents, Name: "lrem"}
	onTrim   = engine.Event{Class: config.ListEvents, Name: "ltrim"}
)

func onPush(tail bool) engine.Event {
	if tail {
		return onRPush
	}
	return onLPush
}

func onPop(tail bool) engine.Event {
	if tail {
		return onRPop
	}
	return onLPop
}
