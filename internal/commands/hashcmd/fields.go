package hashcmd

import (
	"slices"

	"shoal/internal/data/dict"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

// This file reads and logs the part that the newer commands share: FIELDS numfields field ...

const errFieldCount engine.Error = "ERR numfields should be greater than 0 and match the provided number of fields"

// cutFields parts some arguments into the fields, of width arguments each, and the options.
// Those stand before the fields or, as Redis allows, after them if isOption knows the
// first. The options are returned even with an error, since theirs come first.
func cutFields(args [][]byte, width int, isOption func([]byte) bool) (options, fields [][]byte, err error) {
	at := 0
	for at+1 < len(args) && !engine.Is(args[at], "FIELDS") {
		at++
	}
	if at+1 >= len(args) {
		return nil, nil, errFieldCount
	}
	options, fields = args[:at], args[at+2:]
	count, ok := resp.ParseInt(args[at+1])
	switch {
	case !ok:
		return options, nil, engine.ErrNotInteger
	case count < 1 || count > int64(len(fields)/width):
		return options, nil, errFieldCount
	}
	fields, after := fields[:int(count)*width], fields[int(count)*width:]
	switch {
	case len(after) == 0:
		return options, fields, nil
	case !isOption(after[0]):
		return options, nil, errFieldCount
	}
	return slices.Concat(options, after), fields, nil
}

// onlyFields returns the fields of a command that has no options. Like Valkey, it
// does not look at the word before their count.
func onlyFields(c *engine.Call, miscounted error) ([][]byte, error) {
	count, err := c.Int(3)
	if err == nil && count != int64(len(c.Args)-4) {
		err = miscounted
	}
	return c.Args[4:], err
}

// parseDeadline turns a time in some form into Unix milliseconds, from 1 to dict.MaxDeadline.
func parseDeadline(c *engine.Call, number []byte, form engine.TimeForm) (int64, error) {
	n, ok := resp.ParseInt(number)
	switch {
	case !ok:
		return 0, engine.ErrNotInteger
	case n < 0:
		return 0, c.InvalidExpiry()
	}
	at, err := c.ExpireAt(n, form)
	return min(max(c.Jitter(at, form), 1), dict.MaxDeadline), err
}

// isPast reports whether fields are to be deleted in place of being given a deadline.
func isPast(c *engine.Call, deadline int64) bool { return deadline != 0 && deadline <= c.Present() }

// The log gets what took effect, with absolute times and no conditions, in the forms that
// Redis and Valkey share. What leaves no deadline is an HSET or an HDEL, which any release replays.

func logPlain(c *engine.Call, name string, args [][]byte) {
	if w := startLog(c, name, len(args)); w != nil {
		writeAll(w, args)
	}
}

// logDeadline logs that fields were given a deadline, or with 0 lost theirs.
func logDeadline(c *engine.Call, fields [][]byte, deadline int64) {
	if deadline == 0 {
		writeFields(startLog(c, "HPERSIST", 2+len(fields)), fields, 1)
	} else if w := startLog(c, "HPEXPIREAT", 3+len(fields)); w != nil {
		w.BulkInt(deadline)
		writeFields(w, fields, 1)
	}
}

// logSet logs that fields were set, with a deadline or with 0.
func logSet(c *engine.Call, pairs [][]byte, deadline int64) {
	if deadline == 0 {
		logPlain(c, "HSET", pairs)
	} else if w := startLog(c, "HSETEX", 4+len(pairs)); w != nil {
		w.BulkString("PXAT")
		w.BulkInt(deadline)
		writeFields(w, pairs, 2)
	}
}

// startLog is Call.Log for a command with more arguments after its key.
func startLog(c *engine.Call, name string, more int) *resp.Writer {
	w := c.Log(2 + more)
	if w != nil {
		w.BulkString(name)
		w.Bulk(c.Args[1])
	}
	return w
}

// writeFields takes a nil w, as Call.Log may return.
func writeFields(w *resp.Writer, fields [][]byte, width int) {
	if w != nil {
		w.BulkString("FIELDS")
		w.BulkInt(int64(len(fields) / width))
		writeAll(w, fields)
	}
}

func writeAll(w *resp.Writer, args [][]byte) {
	for _, arg := range args {
		w.Bulk(arg)
	}
}
