package importer

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// batch turns one master's writes into steps for the target, one step a slot.
type batch struct {
	target *target
	writer *writer
	shard  *shard
	// database is the one that the stream has selected.
	database database.ID
	// admitted is the highest that the target is known to have.
	admitted database.ID
	steps    map[slots.Slot]*step
	payloads rdb.PayloadReader
	// strayed is set by a write outside the shard's slots.
	strayed bool
}

// overwrite adds a command whose result does not depend on what the key holds.
func (b *batch) overwrite(key []byte, r request) *step {
	slot := slots.Of(key)
	b.strayed = b.strayed || !b.shard.slots.Has(slot)
	s := b.steps[slot]
	if s == nil {
		s = &step{slot: slot}
		b.steps[slot] = s
	}
	s.add(b.database, r)
	return s
}

// add adds any other command, in the slot of key.
func (b *batch) add(key []byte, r request) { b.overwrite(key, r).once = true }

// flush returns once the target has acknowledged all that was added.
func (b *batch) flush(ctx context.Context) error {
	if b.strayed {
		return errSlotsMove
	}
	defer clear(b.steps)
	return b.writer.run(ctx, slices.Collect(maps.Values(b.steps)))
}

func malformed(name string) error {
	return fatalf("the source sent %.40s with arguments that the import does not know", name)
}

func indexWord(args [][]byte, word string) int {
	return slices.IndexFunc(args, func(arg []byte) bool { return bytes.EqualFold(arg, []byte(word)) })
}

// apply adds one command of the stream.
func (b *batch) apply(ctx context.Context, c psync.Command) error {
	if known := b.target.commands[strings.ToLower(c.Name)]; known != nil && len(c.Args) < max(int(known.Arity), -int(known.Arity)) {
		return malformed(c.Name)
	}
	switch c.Name {
	case "", "PING", "REPLCONF", "MULTI", "EXEC", "PUBLISH", "SPUBLISH":
		return nil
	case "SELECT":
		// A master also selects a database to publish, so the target need not have it yet.
		var ok bool
		if b.database, ok = database.Parse(c.Args[1]); !ok {
			b.database = database.Max
		}
		return nil
	case "FLUSHALL":
		clear(b.steps)
		return b.writer.clear(ctx, b.shard.slots)
	case "FLUSHDB":
		return b.eachKey(ctx, b.database, func(key []byte) { b.overwrite(key, request{"UNLINK", key}) })
	case "SWAPDB":
		return b.swap(ctx, c.Args[1], c.Args[2])
	case "SCRIPT", "FUNCTION":
		return b.amendCatalog(ctx, c.Args)
	case "CLUSTER", "TRIMSLOTS", "SFLUSH", "RESTORE-ASKING":
		if b.shard.clustered {
			return errSlotsMove
		}
	}
	if err := b.admit(ctx, b.database); err != nil {
		return err
	}
	return b.write(ctx, c.Name, c.Args)
}

// expiryUnits gives the option of SET that counts time as a command does.
var expiryUnits = map[string]string{"EXPIRE": "EX", "PEXPIRE": "PX", "EXPIREAT": "EXAT", "PEXPIREAT": "PXAT"}

func (b *batch) write(ctx context.Context, name string, args [][]byte) error {
	respellScores(name, args)
	switch name {
	case "SET":
		return b.set(args[1], args[2], args[3:])
	case "SETEX":
		return b.set(args[1], args[3], [][]byte{[]byte("EX"), args[2]})
	case "PSETEX":
		return b.set(args[1], args[3], [][]byte{[]byte("PX"), args[2]})
	case "MSET", "MSETNX":
		return b.setEach(name, args[1:], nil)
	case "MSETEX":
		pairs, options, ok := counted(args[1:], 2)
		if !ok {
			return malformed(name)
		}
		return b.setEach(name, pairs, options)
	case "DEL", "UNLINK":
		for _, key := range args[1:] {
			b.overwrite(key, request{"UNLINK", key})
		}
		return nil
	case "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT":
		return b.expire(expiryUnits[name], args[1], args[2])
	case "RESTORE", "RESTORE-ASKING":
		return b.restore(args[1], args[2], args[3], args[4:])
	case "HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT":
		return b.expireFields(expiryUnits[name[1:]], args)
	case "XADD":
		if isRepeat(args) {
			return nil
		}
	case "HSETEX":
		return b.setFields(name, args, 2)
	case "HGETEX":
		return b.setFields(name, args, 1)
	case "MOVE":
		if _, err := b.databaseOf(ctx, args[2]); err != nil {
			return err
		}
	case "RENAME", "RENAMENX", "COPY":
		return b.copyKey(ctx, name, args)
	case "SMOVE":
		b.add(args[1], request{"SREM", args[1], args[3]})
		b.add(args[2], request{"SADD", args[2], args[3]})
		return nil
	case "RPOPLPUSH":
		return b.moveElement(ctx, args[1], args[2], "R", "L")
	case "LMOVE":
		return b.moveElement(ctx, args[1], args[2], listEnd(args[3]), listEnd(args[4]))
	case "SORT":
		return b.sort(ctx, args)
	}
	if stored, read, ok := storeKeys(name, args); ok {
		return b.store(ctx, args, stored, read)
	}
	key := 0
	if known := b.target.commands[strings.ToLower(name)]; known != nil && known.FirstKeyPos == known.LastKeyPos {
		key = int(known.FirstKeyPos)
	}
	if name == "XGROUP" {
		key = 2
	}
	if key == 0 || key >= len(args) {
		return fatalf("the source ran %.40q, which the import cannot carry over to Shoal", name)
	}
	b.add(args[key], remote.Args(args))
	return nil
}

func (b *batch) setEach(name string, pairs, options [][]byte) error {
	if len(pairs)%2 != 0 {
		return malformed(name)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if err := b.set(pair[0], pair[1], options); err != nil {
			return err
		}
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
