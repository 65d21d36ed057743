package hashcmd

import (
	"shoal/internal/command"
	"shoal/internal/config"
)

// The keyspace notifications.
var (
	onSet         = command.Event{Class: config.HashEvents, Name: "hset"}
	onDelete      = command.Event{Class: config.HashEvents, Name: "hdel"}
	onIncrBy      = command.Event{Class: config.HashEvents, Name: "hincrby"}
	onIncrByFloat = command.Event{Class: config.HashEvents, Name: "hincrbyfloat"}
)
