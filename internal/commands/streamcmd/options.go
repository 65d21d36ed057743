package streamcmd

import (
	"bytes"
	"math"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

// addOptions are the options of XADD and of XTRIM.
type addOptions struct {
	trim          stream.Trim
	trims, limits bool
	mustExist     bool
	references    references
	// producer and message are those of IDMP. With IDMPAUTO there is no message.
	producer, message []byte
	// id is XADD's, at argument idAt, unless all or part of it is left to the server.
	id              stream.ID
	idAt            int
	autoID, autoSeq bool
}

func (o *addOptions) parse(c *engine.Call, adding bool) (err error) {
	i := 2
	for ; i < len(c.Args) && err == nil; i++ {
		switch more := i+1 < len(c.Args); {
		case adding && string(c.Args[i]) == "*":
			o.autoID, o.idAt = true, i
			return o.settle(c, adding)
		case more && (c.Is(i, "MAXLEN") || c.Is(i, "MINID")):
			i, err = o.parseThreshold(c, i)
		case more && c.Is(i, "LIMIT"):
			i++
			o.limits = true
			o.trim.Limit, err = notNegative(c, i, "ERR The LIMIT argument must be >= 0.")
		case o.references.parse(c.Args[i]):
		case !adding:
			return engine.ErrSyntax
		case more && c.Is(i, "IDMPAUTO"), i+2 < len(c.Args) && c.Is(i, "IDMP"):
			i, err = o.parseProducer(c, i)
		case c.Is(i, "NOMKSTREAM"):
			o.mustExist = true
		default:
			text, autoSeq := bytes.CutSuffix(c.Args[i], []byte("-*"))
			if o.id, err = parseID(text, 0); err != nil || autoSeq && bytes.Contains(text, []byte("-")) {
				return errBadID
			}
			o.autoSeq, o.idAt = autoSeq, i
			return o.settle(c, adding)
		}
	}
	if o.idAt = i; err != nil {
		return err
	}
	return o.settle(c, adding)
}

// parseProducer reads IDMP or IDMPAUTO at argument i, and returns the index of its last argument.
func (o *addOptions) parseProducer(c *engine.Call, i int) (last int, err error) {
	word, last := "IDMPAUTO", i+1
	if c.Is(i, "IDMP") {
		word, last, o.message = "IDMP", i+2, c.Args[i+2]
	}
	switch {
	case o.producer != nil:
		err = engine.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(c.Args[i+1]) == 0:
		err = engine.Error("ERR syntax error, " + word + " requires a non-empty producer ID")
	case len(c.Args[last]) == 0:
		err = engine.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
	}
	o.producer = c.Args[i+1]
	return last, err
}

// hasRecentOption reports whether XADD or XTRIM may log what 0.1.0 cannot read.
func hasRecentOption(args [][]byte) bool {
	for i := 2; i < len(args); i++ {
		switch arg := args[i]; {
		case engine.Is(arg, "MAXLEN"), engine.Is(arg, "MINID"), engine.Is(arg, "LIMIT"):
			if i++; i < len(args) && (string(args[i]) == "~" || string(args[i]) == "=") {
				i++
			}
		case !engine.Is(arg, "NOMKSTREAM") && !engine.Is(arg, "KEEPREF") && !engine.Is(arg, "DELREF"):
			return engine.Is(arg, "ACKED") || engine.Is(arg, "IDMP") || engine.Is(arg, "IDMPAUTO")
		}
	}
	return false
}

func notNegative(c *engine.Call, i int, refusal engine.Error) (int, error) {
	n, err := c.Int(i)
	if n < 0 {
		return 0, refusal
	}
	return int(n), err
}

// parseThreshold reads MAXLEN or MINID at argument i, and returns the index of its last argument.
func (o *addOptions) parseThreshold(c *engine.Call, i int) (last int, err error) {
	if o.trims {
		return i, engine.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	o.trims, last = true, i+1
	if sign := string(c.Args[last]); last+1 < len(c.Args) && (sign == "~" || sign == "=") {
		o.trim.WholeNodes = sign == "~"
		last++
	}
	if c.Is(i, "MAXLEN") {
		o.trim.MaxLen, err = notNegative(c, last, "ERR The MAXLEN argument must be >= 0.")
	} else {
		o.trim.MaxLen = math.MaxInt
		o.trim.MinID, err = parseID(c.Args[last], 0)
	}
	return last, err
}

// settle checks the options against each other, and bounds the work of an approximate trim.
func (o *addOptions) settle(c *engine.Call, adding bool) error {
	switch {
	case o.producer != nil && o.autoSeq:
		return engine.Error("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
	case !o.trims && o.trim.Limit > 0:
		return engine.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !o.trims && !adding:
		return engine.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case c.Replaying():
		o.trim.Limit = 0 // Redis logs an exact threshold, and leaves LIMIT in
	case o.limits && !o.trim.WholeNodes:
		return engine.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case !o.limits && o.trim.WholeNodes:
		const nodes, usualEntries, mostEntries = 100, 100, 10_000
		if o.trim.Limit = nodes * min(c.Settings.StreamNodeMaxEntries, mostEntries); o.trim.Limit == 0 {
			o.trim.Limit = nodes * usualEntries
		}
	}
	return nil
}

// idAfter returns the ID for a new entry. If there is none, it is not above last.
func (o *addOptions) idAfter(last stream.ID, now int64) stream.ID {
	switch {
	case o.autoID && uint64(now) > last.Millis:
		return stream.ID{Millis: uint64(now)}
	case o.autoID:
		return last.Next()
	case o.autoSeq && o.id.Millis == last.Millis:
		return stream.ID{Millis: last.Millis, Seq: last.Seq + 1}
	}
	return o.id
}
