package hashcmd

import (
	"shoal/internal/config"
	"shoal/internal/data/hash"
	"shoal/internal/engine"
)

// The keyspace notifications.
var (
	onSet         = engine.Event{Class: config.HashEvents, Name: "hset"}
	onDelete      = engine.Event{Class: config.HashEvents, Name: "hdel"}
	onIncrBy      = engine.Event{Class: config.HashEvents, Name: "hincrby"}
	onIncrByFloat = engine.Event{Class: config.HashEvents, Name: "hincrbyfloat"}
	onExpire      = engine.Event{Class: config.HashEvents, Name: "hexpire"}
	onPersist     = engine.Event{Class: config.HashEvents, Name: "hpersist"}
	onExpired     = engine.Event{Class: config.HashEvents, Name: hash.Type.Expiry.Event}
)
