// Package dumpcmd has the commands that carry single keys between servers:
// DUMP, RESTORE and MIGRATE. It may import engine and the packages below it.
package dumpcmd

import (
	"errors"
	"math"
	"strconv"
	"time"

	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/persistence/rdb"
	"shoal/internal/persistence/rebuild"
	"shoal/internal/wire/resp"
)

// Commands returns the family. MIGRATE keeps its connections in links.
func Commands(links *Links) []*engine.Spec {
	const dangerous = engine.KeyspaceCategory | engine.DangerousCategory
	return []*engine.Spec{{
		Name: "DUMP", Arity: 2, Flags: engine.ReadOnly, Keys: engine.FirstKey(engine.RO | engine.Reads),
		Group: engine.Generic, Categories: engine.KeyspaceCategory, Tips: []string{"nondeterministic_output"},
		Summary: "Returns a key's value in the form that RESTORE takes.",
		Run:     dump,
	}, {
		Name: "RESTORE", Arity: -4, Flags: engine.Write | engine.DenyOOM, Keys: engine.FirstKey(engine.OW | engine.Updates),
		Group: engine.Generic, Categories: dangerous,
		Summary:    "Creates a key from what DUMP returned.",
		Difference: "Takes the payloads of both Redis and Valkey.",
		Refine:     refineRestore, SkipsValues: engine.Always,
		Run: restore,
	}, {
		Name: "RESTORE-ASKING", Arity: -4, Flags: engine.Write | engine.DenyOOM | engine.Asking, Keys: engine.FirstKey(engine.OW | engine.Updates),
		Group: engine.Server, Categories: dangerous,
		Summary: "Is RESTORE, also in a slot that is being imported.",
		Refine:  refineRestore, SkipsValues: engine.Always,
		Run: arriving(restore),
	}, {
		Name: "RESTORE-PIECE", Arity: -5, Flags: engine.Write | engine.DenyOOM | engine.Asking | engine.MovesKeys,
		Keys:  []engine.KeySpec{engine.Key(1, engine.OW|engine.Updates), engine.Key(2, engine.RW|engine.Reads|engine.Updates|engine.Deletes)},
		Group: engine.Server, Categories: dangerous,
		Summary:    "Takes a piece of a large value from MIGRATE.",
		Difference: "Only Shoal has it.",
		Refine:     engine.When(isRecentPiece, engine.Recent),
		Run:        arriving(restorePiece),
	}, {
		Name: "MIGRATE", Arity: -6, Flags: engine.Write | engine.OffLoop | engine.MovesKeys,
		Keys: []engine.KeySpec{
			engine.Key(keyIndex, engine.RW|engine.Reads|engine.Deletes),
			{Access: engine.RW | engine.Reads | engine.Deletes | engine.Incomplete, Keyword: "KEYS", Index: -2, Last: -1},
		},
		FindKeys: migratedKeys, SkipsValues: engine.Always, // send fetches them, a batch at a time
		Secret: isLogin,
		Group:  engine.Generic, Categories: dangerous, Tips: []string{"nondeterministic_output"},
		Summary:    "Moves keys to another server.",
		Difference: "Holds up only the writers of its keys, and gives way to a failover. A value over 1 MiB goes to another Shoal in pieces.",
		Run:        links.migrate,
	}}
}

// arriving is for a command that MIGRATE sends. In a slot that is being imported, it changes nothing of the cluster's data.
func arriving(run func(*engine.Call) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		if c.Imports(c.Args[1]) {
			defer c.Moving()()
		}
		return run(c)
	}
}

func refineRestore(args [][]byte, flags engine.Flags) engine.Flags {
	if len(args[3]) > largeValue {
		flags |= engine.OffLoop
	}
	if rdb.IsExtended(args[3]) {
		flags |= engine.Recent
	}
	return flags
}

func dump(c *engine.Call) error {
	if v, found := c.Keys.Get(c.Args[1]); found {
		c.Reply.Bulk(rdb.AppendPayloadAs(nil, v, c.Settings.RDBCompression, c.Settings.RDBFormat))
	} else {
		c.Missed(c.Args[1])
		c.Reply.Null()
	}
	return nil
}

type restoreOptions struct {
	replace, absolute bool
	// These are negative unless given.
	idleSeconds, frequency int64
}

func parseRestore(c *engine.Call) (o restoreOptions, err error) {
	o.idleSeconds, o.frequency = -1, -1
	for i := 4; i < len(c.Args) && err == nil; i++ {
		switch more := i+1 < len(c.Args); {
		case c.Is(i, "REPLACE"):
			o.replace = true
		case c.Is(i, "ABSTTL"):
			o.absolute = true
		case c.Is(i, "IDLETIME") && more && o.frequency < 0:
			i++
			if o.idleSeconds, err = c.Int(i); o.idleSeconds < 0 {
				err = engine.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case c.Is(i, "FREQ") && more && o.idleSeconds < 0:
			i++
			if o.frequency, err = c.Int(i); o.frequency < 0 || o.frequency > math.MaxUint8 {
				err = engine.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

func restore(c *engine.Call) error {
	key, payload := c.Args[1], c.Args[3]
	o, err := parseRestore(c)
	if err != nil {
		return err
	}
	if _, found := c.Keys.Stat(key); found && !o.replace {
		return errBusyKey
	}
	expireAt, err := restoredExpiry(c, 2, o.absolute)
	if err != nil {
		return err
	}
	v, err := rdb.ReadPayload(payload, c.Keys.Heap(key), c.Settings)
	switch {
	case errors.Is(err, rdb.ErrFooter):
		return engine.Error("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, rdb.ErrUnsupported):
		return engine.Error("ERR Bad data format: " + errors.Unwrap(err).Error())
	case err != nil:
		return engine.Error("ERR Bad data format")
	}

	if v.ExpireAt = expireAt; expireAt != 0 && expireAt < c.Keys.Now && !c.Replaying() {
		if v.Object != nil {
			v.Object.Free()
		}
		if c.Delete(key) {
			c.LogCommand("DEL", key)
		}
	} else {
		c.Keys.Delete(key) // so that it counts as new
		logRestored(c, key, v, payload)
		c.Keys.Put(key, v)
		c.Notify(onRestore, key)
		if o.idleSeconds >= 0 {
			c.Keys.SetIdle(key, time.Duration(min(o.idleSeconds, math.MaxInt32))*time.Second)
		}
		if o.frequency >= 0 {
			c.Keys.SetFrequency(key, uint8(o.frequency))
		}
	}
	return c.OK()
}

// logRestored spells a value whose elements expire as commands, since Redis and Valkey
// cannot read each other's payloads of it.
func logRestored(c *engine.Call, key []byte, v value.Value, payload []byte) {
	if !rdb.IsExtended(payload) || data.Of(v.Type).Expiry == nil {
		c.LogCommand("RESTORE", key, strconv.AppendInt(nil, v.ExpireAt, 10), payload, []byte("REPLACE"), []byte("ABSTTL"))
		return
	}
	parser := resp.Parser{MaxBulk: config.MaxBulkLen}
	_ = new(rebuild.Encoder).Encode(key, v, func(command []byte) error { // It cannot fail, and its commands are whole.
		args, _, _ := parser.Parse(command, nil)
		c.LogCommand(string(args[0]), args[1:]...)
		return nil
	})
}

func restoredExpiry(c *engine.Call, argument int, absolute bool) (int64, error) {
	ttl, err := c.Int(argument)
	switch {
	case err != nil:
		return 0, err
	case ttl < 0:
		return 0, engine.Error("ERR Invalid TTL value, must be >= 0")
	case ttl == 0 || absolute:
		return ttl, nil
	case ttl > math.MaxInt64-c.Keys.Now:
		return 0, engine.Error("ERR invalid expire time in 'restore' command")
	}
	return c.Keys.Now + ttl, nil
}
