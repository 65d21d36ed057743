package replay

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/dict"
	"shoal/internal/data/hash"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// As on a replica, a key must last until the source deletes it, since a write that
// extends its life may still be on its way. A standby sees to that itself. In any other
// cluster each expiry is held, by adding a shift to it, until Release. Held times keep
// their order, so the conditions GT and LT decide as on the source.

// shift holds the times below limit, which are all that need it.
type shift struct {
	by, limit int64
	// latest is the last time that there can be.
	latest int64
	// clash is the error for a key whose true time looks like a held one.
	// Without one, such a time is taken to be held already.
	clash string
}

var (
	// The limit is in the year 4199.
	keyShift = shift{
		by: 6_180_339_887_498_948_482, limit: 1 << 46, latest: math.MaxInt64,
		clash: "key %.100q expires in 196 million years, a time that this tool keeps for its own use: PERSIST it first",
	}
	fieldShift = shift{
		by: dict.MaxDeadline / 2, limit: dict.MaxDeadline - dict.MaxDeadline/2, latest: dict.MaxDeadline,
		clash: "a field of key %.100q expires between the years 3084 and 4199, which this tool keeps for its own use: HPERSIST it first",
	}
)

// in returns the shift as a batch uses it.
func (s shift) in(b *Batch) shift {
	if b.keepsHeld {
		s.clash = ""
	}
	return s
}

func (s shift) isHeld(at int64) bool { return at > s.by && at < s.by+s.limit }

// hold returns the expiry that stands for at, in Unix milliseconds.
func (s shift) hold(key []byte, at int64) (int64, error) {
	switch {
	case s.isHeld(at) && s.clash == "":
		return at, nil
	case s.isHeld(at):
		return at, fmt.Errorf(s.clash, key)
	case at >= s.limit:
		return min(at, s.latest), nil
	}
	return s.by + max(at, 1), nil
}

func (s shift) release(at int64) int64 {
	if s.isHeld(at) {
		return at - s.by
	}
	return at
}

// holdArgument is hold for a time as a command gives it, in the unit of an option of
// SET. Only Redis before 7.0 logs relative times.
func (s shift) holdArgument(key []byte, unit string, number []byte) ([]byte, error) {
	at, ok := resp.ParseInt(number)
	if !ok {
		return nil, fmt.Errorf("the source gave key %.100q the expiry %.40q, which is not a number", key, number)
	}
	if strings.HasPrefix(unit, "EX") {
		at = min(at, math.MaxInt64/1000) * 1000
	}
	if !strings.HasSuffix(unit, "AT") {
		now := time.Now().UnixMilli()
		at = min(at, math.MaxInt64-now) + now
	}
	at, err := s.hold(key, at)
	return strconv.AppendInt(nil, at, 10), err
}

// Hold holds, in place, the expiry of a key and of its fields.
func Hold(r *storage.Record) (err error) {
	if r.ExpireAt != 0 {
		r.ExpireAt, err = keyShift.hold(r.Key, r.ExpireAt)
	}
	return cmp.Or(err, fieldShift.holdFields(r.Key, r.Value))
}

// Unhold undoes Hold. It leaves any other time as it is.
func Unhold(r *storage.Record) {
	r.ExpireAt = keyShift.release(r.ExpireAt)
	retime(r.Value, fieldShift.release)
}

func retime(v value.Value, change func(at int64) int64) {
	if v.Type == value.Hash && v.Form == value.Extended {
		hash.Retime(v, change)
	}
}

func (s shift) holdFields(key []byte, v value.Value) (failure error) {
	retime(v, func(at int64) int64 {
		held, err := s.hold(key, at)
		failure = cmp.Or(failure, err)
		return held
	})
	return failure
}

// timed lists the commands that can set an expiry time, each with the fewest arguments that it has.
var timed = map[string]int{
	"SET": 3, "SETEX": 4, "PSETEX": 4, "MSETEX": 4, "RESTORE": 4, "RESTORE-ASKING": 4, "HSETEX": 5, "HGETEX": 5,
	"EXPIRE": 3, "PEXPIRE": 3, "EXPIREAT": 3, "PEXPIREAT": 3, "HEXPIRE": 6, "HPEXPIRE": 6, "HEXPIREAT": 6, "HPEXPIREAT": 6,
}

// units gives the option of SET that counts time as a command does.
var units = map[string]string{"EXPIRE": "EX", "PEXPIRE": "PX", "EXPIREAT": "EXAT", "PEXPIREAT": "PXAT", "SETEX": "EX", "PSETEX": "PX"}

func malformed(name string) error {
	return fmt.Errorf("the source sent %.40s with arguments that this tool does not know", name)
}

// AddHeld is Add with every expiry time held.
func (b *Batch) AddHeld(db database.ID, args [][]byte) (err error) {
	name := strings.ToUpper(string(args[0]))
	if len(args) < timed[name] {
		return malformed(name)
	}
	var at []byte
	switch name {
	case "SET":
		args, err = b.heldSet(args[1], args[2], args[3:])
	case "SETEX", "PSETEX":
		args, err = b.heldSet(args[1], args[3], [][]byte{[]byte(units[name]), args[2]})
	case "MSETEX":
		return b.setEach(db, args)
	case "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT": // without NX, GT and the like: a log has only what took effect
		at, err = keyShift.in(b).holdArgument(args[1], units[name], args[2])
		args = [][]byte{[]byte("PEXPIREAT"), args[1], at}
	case "HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT": // with them, since Valkey also names the fields for which they failed
		at, err = fieldShift.in(b).holdArgument(args[1], units[name[1:]], args[2])
		args = append([][]byte{[]byte("HPEXPIREAT"), args[1], at}, args[3:]...)
	case "RESTORE", "RESTORE-ASKING":
		args, err = b.heldRestore(args[1], args[2], args[3], args[4:])
	case "HSETEX":
		args, err = b.heldFields(name, args, 2)
	case "HGETEX":
		args, err = b.heldFields(name, args, 1)
	}
	if err == nil {
		b.Add(db, args)
	}
	return err
}

// heldSet leaves out the conditions of SET, which held.
func (b *Batch) heldSet(key, value []byte, options [][]byte) ([][]byte, error) {
	args := [][]byte{[]byte("SET"), key, value}
	for i := 0; i < len(options); i++ {
		switch option := strings.ToUpper(string(options[i])); option {
		case "NX", "XX", "GET":
		case "IFEQ", "IFNE", "IFDEQ", "IFDNE":
			i++
		case "EX", "PX", "EXAT", "PXAT":
			if i++; i == len(options) {
				return nil, malformed("SET")
			}
			at, err := keyShift.in(b).holdArgument(key, option, options[i])
			if err != nil {
				return nil, err
			}
			args = append(args, []byte("PXAT"), at)
		default:
			args = append(args, options[i])
		}
	}
	return args, nil
}

func (b *Batch) setEach(db database.ID, args [][]byte) error {
	pairs, options, ok := counted(args[1:], 2)
	if !ok {
		return malformed("MSETEX")
	}
	for pair := range slices.Chunk(pairs, 2) {
		set, err := b.heldSet(pair[0], pair[1], options)
		if err != nil {
			return err
		}
		b.Add(db, set)
	}
	return nil
}

// counted splits arguments that start with a count of items, each of width arguments.
func counted(args [][]byte, width int) (items, rest [][]byte, ok bool) {
	if len(args) == 0 {
		return nil, nil, false
	}
	n, ok := resp.ParseInt(args[0])
	if !ok || n < 0 || n > int64((len(args)-1)/width) {
		return nil, nil, false
	}
	end := 1 + int(n)*width
	return args[1:end], args[end:], true
}

func (b *Batch) heldRestore(key, ttl, payload []byte, options [][]byte) (_ [][]byte, err error) {
	unit := "PX"
	if slices.ContainsFunc(options, func(option []byte) bool { return is(option, "ABSTTL") }) {
		unit = "PXAT"
	}
	if string(ttl) != "0" {
		ttl, err = keyShift.in(b).holdArgument(key, unit, ttl)
	}
	if err == nil && rdb.IsExtended(payload) {
		if err = b.payloads.Visit(payload, func(v value.Value) error {
			err := fieldShift.in(b).holdFields(key, v)
			payload = rdb.AppendPayload(nil, v, false)
			return err
		}); err != nil {
			err = fmt.Errorf("the source restored key %.100q, which cannot be carried over: %w", key, err)
		}
	}
	return [][]byte{[]byte("RESTORE"), key, ttl, payload, []byte("REPLACE"), []byte("ABSTTL")}, err
}

// heldFields is for HSETEX or HGETEX, in whose list a field takes width arguments.
// Redis lets the options follow that list.
func (b *Batch) heldFields(name string, args [][]byte, width int) ([][]byte, error) {
	held := slices.Clone(args[:2])
	var list [][]byte
	for rest := args[2:]; len(rest) > 0; {
		switch option := strings.ToUpper(string(rest[0])); option {
		case "FIELDS":
			_, after, ok := counted(rest[1:], width)
			if !ok {
				return nil, malformed(name)
			}
			list, rest = rest[:len(rest)-len(after)], after
		case "EX", "PX", "EXAT", "PXAT":
			if len(rest) == 1 {
				return nil, malformed(name)
			}
			at, err := fieldShift.in(b).holdArgument(args[1], option, rest[1])
			if err != nil {
				return nil, err
			}
			held, rest = append(held, []byte("PXAT"), at), rest[2:]
		default:
			held, rest = append(held, rest[0]), rest[1:]
		}
	}
	return append(held, list...), nil
}
