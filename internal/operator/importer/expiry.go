package importer

import (
	"context"
	"math"
	"strings"
	"time"

	"shoal/internal/topology"
	"shoal/internal/wire/resp"
)

// As on a replica, a key must last until the source deletes it, since a write
// that extends its life may still be on its way. So each expiry is held, by
// adding holdShift to it, until the import ends.
const (
	holdShift = 6_180_339_887_498_948_482
	// holdLimit, in the year 4199, is the first time that needs no holding.
	holdLimit = 1 << 46
)

func isHeld(at int64) bool { return at >= holdShift && at < holdShift+holdLimit }

// hold returns the expiry that stands for at, in Unix milliseconds, during the import.
func hold(key []byte, at int64) (int64, error) {
	switch {
	case isHeld(at):
		return 0, fatalf("key %.100q expires in 196 million years, a time that the import keeps for its own use: PERSIST it first", key)
	case at >= holdLimit:
		return at, nil
	}
	return holdShift + max(at, 1), nil
}

// release gives each key and field its true expiry, and deletes the receipts.
func (w *writer) release(ctx context.Context, count func(keys int64)) error {
	if err := w.releaseFields(ctx); err != nil {
		return err
	}
	return w.sweep(ctx, scope{slots: topology.AllSlots()}, func(p page) error {
		reads := onEach(p.db, "PEXPIRETIME", p.keys)
		if err := w.run(ctx, reads); err != nil {
			return err
		}
		var writes []*step
		for i, key := range p.keys {
			if at := reads[i].replies[0].Int(); isOwn(key) {
				writes = append(writes, onKey(p.db, "DEL", key))
			} else if isHeld(at) {
				count(1)
				writes = append(writes, onKey(p.db, "PEXPIREAT", key, at-holdShift))
			}
		}
		return w.run(ctx, writes)
	})
}

// absolute returns the Unix millisecond for a time as a command gives it, in the
// unit of an option of SET. Only Redis before 7.0 sends relative times.
func absolute(key []byte, unit string, number []byte) (int64, error) {
	at, ok := resp.ParseInt(number)
	if !ok {
		return 0, fatalf("the source gave key %.100q the expiry %.40q, which is not a number", key, number)
	}
	if strings.HasPrefix(unit, "EX") {
		at = min(at, math.MaxInt64/1000) * 1000
	}
	if !strings.HasSuffix(unit, "AT") {
		now := time.Now().UnixMilli()
		at = min(at, math.MaxInt64-now) + now
	}
	return at, nil
}

func holdTime(key []byte, unit string, number []byte) (int64, error) {
	at, err := absolute(key, unit, number)
	if err != nil {
		return 0, err
	}
	return hold(key, at)
}

// expire leaves out NX, GT and the like: the source sends only what took effect.
func (b *batch) expire(unit string, key, number []byte) error {
	at, err := holdTime(key, unit, number)
	if err == nil {
		b.add(key, request{"PEXPIREAT", key, at})
	}
	return err
}

// set stores a string with the options of SET, but for its conditions, which held.
func (b *batch) set(key, value []byte, options [][]byte) error {
	r := request{"SET", key, value}
	for i := 0; i < len(options); i++ {
		switch option := strings.ToUpper(string(options[i])); option {
		case "NX", "XX", "GET":
		case "IFEQ", "IFNE", "IFDEQ", "IFDNE":
			i++
		case "EX", "PX", "EXAT", "PXAT":
			if i++; i == len(options) {
				return malformed("SET")
			}
			at, err := holdTime(key, option, options[i])
			if err != nil {
				return err
			}
			r = append(r, "PXAT", at)
		default:
			r = append(r, options[i])
		}
	}
	b.overwrite(key, r)
	return nil
}

func (b *batch) restore(key, ttl, payload []byte, options [][]byte) error {
	unit := "PX"
	if indexWord(options, "ABSTTL") >= 0 {
		unit = "PXAT"
	}
	payload, err := b.holdPayload(key, payload)
	if err != nil {
		return err
	}
	var at int64
	if string(ttl) != "0" {
		if at, err = holdTime(key, unit, ttl); err != nil {
			return err
		}
	}
	b.overwrite(key, request{"RESTORE", key, at, payload, "REPLACE", "ABSTTL"})
	return nil
}
