package debugcmd

import (
	"fmt"
	"time"

	"shoal/internal/data"
	"shoal/internal/engine"
	"shoal/internal/persistence/rdb"
)

func describeObject(c *engine.Call) error {
	const (
		framing     = 1 + 2 + 8 // of a payload: its code, version and checksum
		clockPeriod = 1 << 24   // seconds, after which Redis's clock of accesses starts again
	)
	key := c.Args[2]
	v, found := c.Keys.Peek(key)
	if !found {
		return engine.ErrNoSuchKey
	}
	text := "Value at:0x0 refcount:1 encoding:" + data.Of(v.Type).Encoding(v)
	if len(c.Args) != 4 || !c.Is(3, "FAST") {
		text += fmt.Sprint(" serializedlength:", len(rdb.AppendPayload(nil, v, c.Settings.RDBCompression))-framing)
	}
	if c.Settings.MaxMemoryPolicy.LFU() {
		text += fmt.Sprint(" lfu_freq:", c.Keys.Frequency(key))
	} else {
		idle, _ := c.Keys.Idle(key)
		seconds := int64(idle / time.Second)
		text += fmt.Sprintf(" lru:%d lru_seconds_idle:%d", (c.Keys.Now/1000-seconds)%clockPeriod, seconds)
	}
	c.Reply.Status(text)
	return nil
}
