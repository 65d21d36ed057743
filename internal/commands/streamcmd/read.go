package streamcmd

import (
	"fmt"
	"math"
	"time"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func readCommands() []*engine.Spec {
	keys := func(from int, access engine.Access) []engine.KeySpec {
		return []engine.KeySpec{{Access: access, Index: from, Keyword: "STREAMS", Last: -1, Limit: 2}}
	}
	return []*engine.Spec{{
		Name: "XREAD", Arity: -4, Flags: engine.ReadOnly | engine.Blocking, Keys: keys(1, engine.RO|engine.Reads), FindKeys: findKeys,
		Summary: "Returns the entries of streams after given IDs, and may wait for some.", Run: readStreams, Split: splitRead,
	}, {
		Name: "XREADGROUP", Arity: -7, Flags: engine.Write | engine.Blocking, Keys: keys(4, engine.RW|engine.Reads), FindKeys: findKeys,
		Summary: "Delivers new or pending entries to a consumer of a group, and may wait for some.", Run: readAsGroup, Split: splitReadAsGroup,
	}}
}

// findKeys steps over the options, since a group or a consumer may be named STREAMS.
func findKeys(dst, args [][]byte) [][]byte {
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case engine.Is(arg, "STREAMS") && (len(args)-i)%2 == 1:
			return append(dst, args[i+1:][:(len(args)-i)/2]...)
		case engine.Is(arg, "GROUP"):
			i += 2
		case engine.Is(arg, "COUNT") || engine.Is(arg, "BLOCK") || engine.Is(arg, "CLAIM"):
			i++
		case !engine.Is(arg, "NOACK"):
			return dst
		}
	}
	return dst
}

// readOptions are the arguments of XREAD and of XREADGROUP.
type readOptions struct {
	keys, ids             [][]byte
	group, consumer       []byte
	count                 int64
	wait                  engine.Wait
	blocks, noAck, claims bool
	minIdle               int64 // of CLAIM, in milliseconds
}

func parseRead(c *engine.Call, grouped bool) (o readOptions, err error) {
	hasGroup := false
	for i := 1; i < len(c.Args) && o.keys == nil && err == nil; i++ {
		switch more := len(c.Args) - i - 1; {
		case more > 0 && c.Is(i, "BLOCK"):
			i++
			o.blocks = true
			o.wait.Timeout, err = parseTimeout(c, i)
		case more > 0 && c.Is(i, "COUNT"):
			i++
			o.count, err = c.Int(i)
		case more > 0 && c.Is(i, "CLAIM"):
			i++
			o.claims = true
			o.minIdle, err = parseMinIdle(c, i, grouped)
		case more > 0 && c.Is(i, "STREAMS"):
			if o.keys, o.ids = c.Args[i+1:][:more/2], c.Args[i+1+more/2:]; more%2 == 1 {
				err = unbalanced(c, grouped)
			}
		case more > 1 && c.Is(i, "GROUP"):
			if !grouped {
				return o, onlyForGroups("GROUP")
			}
			hasGroup, o.group, o.consumer = true, c.Args[i+1], c.Args[i+2]
			i += 2
		case c.Is(i, "NOACK"):
			if o.noAck = true; !grouped {
				return o, onlyForGroups("NOACK")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && o.keys == nil {
		err = engine.ErrSyntax
	} else if err == nil && grouped && !hasGroup {
		err = engine.Error("ERR Missing GROUP option for XREADGROUP")
	}
	return o, err
}

func parseMinIdle(c *engine.Call, i int, grouped bool) (int64, error) {
	if !grouped {
		return 0, onlyForGroups("CLAIM")
	}
	millis, err := intOr(c, i, "ERR min-idle-time is not an integer or out of range")
	if millis < 0 {
		err = engine.Error("ERR min-idle-time must be a positive integer")
	}
	return millis, err
}

// duration is exact for up to 292 years.
func duration(millis int64) time.Duration {
	return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

func onlyForGroups(option string) error {
	return engine.Error("ERR The " + option + " option is only supported by XREADGROUP. You called XREAD instead.")
}

func unbalanced(c *engine.Call, grouped bool) error {
	symbol := '$'
	if grouped {
		symbol = '>'
	}
	return engine.Error(fmt.Sprintf("ERR Unbalanced '%s' list of streams: for each stream key an ID or '%c' must be specified.", c.Spec.FullName(), symbol))
}

func parseTimeout(c *engine.Call, i int) (time.Duration, error) {
	millis, err := intOr(c, i, "ERR timeout is not an integer or out of range")
	if millis < 0 {
		err = engine.Error("ERR timeout is negative")
	} else if millis > math.MaxInt64-c.Keys.Now {
		err = engine.Error("ERR timeout is out of range")
	}
	return duration(millis), err
}

// source is one of the streams that a command reads.
type source struct {
	opened
	after stream.ID
}

// reply has serve write the entries of each source, and leaves out those for which it
// returns false. If that is all of them, the command waits or the reply is null.
func (o *readOptions) reply(c *engine.Call, sources []source, serve func(source) bool) error {
	start, served := c.Reply.Mark(), 0
	for _, s := range sources {
		if err := c.CheckReply(start); err != nil {
			return err
		}
		mark := c.Reply.Mark()
		if !c.Reply.RESP3 {
			c.Reply.Array(2)
		}
		if c.Reply.Bulk(s.key); serve(s) {
			served++
		} else {
			c.Reply.Rewind(mark)
		}
	}
	switch {
	case announceStreams(c.Reply, start, served):
	case o.blocks:
		return c.BlockFor(o.wait, o.keys...)
	default:
		c.Reply.NullArray()
	}
	return nil
}

// announceStreams makes one reply of the streams that follow start, and reports false if there are none.
func announceStreams(w *resp.Writer, start resp.Mark, n int) bool {
	if n > 0 && w.RESP3 {
		w.MapAt(start, n)
	} else if n > 0 {
		w.ArrayAt(start, n)
	}
	return n > 0
}

func readStreams(c *engine.Call) error {
	o, err := parseRead(c, false)
	if err != nil {
		return err
	}
	sources := make([]source, len(o.keys))
	for i, key := range o.keys {
		s := &sources[i]
		// A waiter goes on waiting if a key has become another type.
		if s.opened, err = read(c, key); err != nil && !c.Woken() {
			return err
		}
		if s.after, err = s.position(o.ids[i]); err != nil {
			return err
		}
	}
	for i, s := range sources {
		if o.blocks && len(o.ids[i]) == 1 {
			// When the command runs again, $ and + must mean what they mean now.
			o.ids[i] = s.after.Append(nil)
		}
	}
	return o.reply(c, sources, func(s source) bool {
		return !s.missing() && s.after.Less(s.LastID) && writeArray(c.Reply, s.Range(s.after.Next(), stream.MaxID), o.count, writeEntry) > 0
	})
}

// position returns the ID after which XREAD reads.
func (s opened) position(text []byte) (stream.ID, error) {
	switch sign := string(text); {
	case sign == ">":
		return stream.ID{}, engine.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case sign != "$" && sign != "+":
		return parseID(text, 0)
	case s.missing():
		return stream.ID{}, nil
	case sign == "+" && s.Len() > 0:
		return s.LastID.Previous(), nil
	}
	return s.LastID, nil
}
