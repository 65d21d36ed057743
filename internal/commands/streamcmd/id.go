package streamcmd

import (
	"bytes"
	"math"
	"strconv"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

const errBadID engine.Error = "ERR Invalid stream ID specified as stream command argument"

// parsePart reads half of an ID as C's strtoull does.
func parsePart(text []byte) (uint64, bool) {
	text = bytes.TrimPrefix(bytes.TrimLeft(text, " \t\n\v\f\r"), []byte("+"))
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}

// parseID reads an ID, whose sequence number is seq unless it has one.
func parseID(text []byte, seq uint64) (stream.ID, error) {
	const longest = 127
	before, after, hasSeq := bytes.Cut(text, []byte("-"))
	millis, ok := parsePart(before)
	if ok && hasSeq {
		seq, ok = parsePart(after)
	}
	if !ok || len(text) > longest {
		return stream.ID{}, errBadID
	}
	return stream.ID{Millis: millis, Seq: seq}, nil
}

func parseIDs(args [][]byte) (ids []stream.ID, err error) {
	ids = make([]stream.ID, len(args))
	for i, arg := range args {
		if ids[i], err = parseID(arg, 0); err != nil {
			return ids[:i], err
		}
	}
	return ids, nil
}

// parseBound is parseID that also takes - and +.
func parseBound(text []byte, seq uint64) (stream.ID, error) {
	switch string(text) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseID(text, seq)
}

// parseStart reads the low end of an interval, which a parenthesis excludes.
func parseStart(text []byte) (stream.ID, error) {
	if len(text) < 2 || text[0] != '(' {
		return parseBound(text, 0)
	}
	id, err := parseID(text[1:], 0)
	if id == stream.MaxID {
		err = engine.Error("ERR invalid start ID for the interval")
	}
	return id.Next(), err
}

// parseInterval returns the first and the last ID within an interval.
func parseInterval(start, end []byte) (low, high stream.ID, err error) {
	if low, err = parseStart(start); err != nil {
		return low, high, err
	}
	if len(end) < 2 || end[0] != '(' {
		high, err = parseBound(end, math.MaxUint64)
		return low, high, err
	}
	if high, err = parseID(end[1:], math.MaxUint64); err == nil && high.IsZero() {
		err = engine.Error("ERR invalid end ID for the interval")
	}
	return low, high.Previous(), err
}
