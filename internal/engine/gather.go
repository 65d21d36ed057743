package engine

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/engine/crossshard"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

// scratch is a keyspace in which a home runs a handler on copies of other shards' values.
type scratch struct {
	mu       sync.Mutex
	keyspace *storage.Keyspace
	tx       *storage.Tx // holds every slot
	// changed are the keys that the handler has changed, and raised its events.
	changed []database.Key
	raised  []raised
}

// raised is an event that a key's owner is to raise.
type raised struct {
	key   database.Key
	event Event
}

func (s *scratch) Changed(_ slots.Slot, key []byte) {
	s.changed = append(s.changed, database.Key{DB: s.tx.DB, Name: string(key)})
}

// Nothing is reaped here: that is for the owners.
func (*scratch) Expired(slots.Slot, []byte)                                     {}
func (*scratch) ElementsExpired(slots.Slot, []byte, *datatype.Expiry, [][]byte) {}

func (s *scratch) open() {
	if s.mu.Lock(); s.keyspace == nil {
		s.keyspace = storage.New()
		s.tx = s.keyspace.NewTx()
		s.tx.LockAll()
	}
}

func (s *scratch) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keyspace == nil {
		return nil
	}
	s.tx.Unlock()
	return s.keyspace.Close()
}

// copied returns, once the steps have run, the command that makes the copy of a key
// and the copy's expiry time. A key that is missing has no command.
type copied func() (command [][]byte, expireAt int64, err error)

// Gather is the Split of a command that has none. It copies the values to the home, runs
// the handler on the copies, and sends back those that changed. So it takes as long as the values are large.
func Gather(c *Call, s *Steps) error { return s.Gather(c.Spec.Run) }

// StandIn saves Gather the copying of a key. In its place the handler finds what a command
// makes, which is asked for once the steps so far have run.
func (s *Steps) StandIn(key []byte, command func() [][]byte) {
	s.know(database.Key{DB: s.call.Keys.DB, Name: string(key)}, func() ([][]byte, int64, error) { return command(), 0, nil })
}

// Opaque returns the command that makes a stand-in for a value that the handler will not read.
func Opaque(key []byte) [][]byte { return [][]byte{[]byte("SET"), key, nil} }

func (s *Steps) know(key database.Key, source copied) {
	if s.copies == nil {
		s.copies = map[database.Key]copied{}
	}
	s.copies[key] = source
}

// Gather runs a handler on copies of the command's keys. Of one that is only overwritten, it copies that it is there.
func (s *Steps) Gather(handler func(*Call) error) error {
	c := s.call
	keys, access := c.Spec.AppendKeys(nil, c.Args), c.Spec.AppendAccess(nil, c.Args)
	overwritten := map[string]bool{}
	// A pattern of SORT may name the key that it overwrites.
	for i := 0; i < len(keys) && c.Spec.FlagsOf(c.Args)&WholeKeyspace == 0; i++ {
		was, met := overwritten[string(keys[i])]
		overwritten[string(keys[i])] = access[i]&OW != 0 && (was || !met)
	}
	return s.gather(keys, overwritten, handler)
}

// Overwrite is Gather for a handler that uses one key, and does not read it.
func (s *Steps) Overwrite(key []byte, handler func(*Call) error) error {
	return s.gather([][]byte{key}, map[string]bool{string(key): true}, handler)
}

func (s *Steps) gather(keys [][]byte, overwritten map[string]bool, handler func(*Call) error) (err error) {
	var wanted []database.Key
	for _, key := range keys {
		wanted = append(wanted, database.Key{DB: s.call.Keys.DB, Name: string(key)})
	}
	// A handler may look for keys that it does not name, as SORT does. It is then run again with those.
	for len(wanted) > 0 {
		for _, key := range wanted {
			if s.copies[key] == nil {
				s.call.In(key.DB, func() { s.know(key, s.fetch([]byte(key.Name), overwritten[key.Name])) })
			}
		}
		if err := s.Wait(); err != nil {
			return err
		}
		wanted, err = s.runOnCopies(handler)
	}
	return err
}

func (s *Steps) fetch(key []byte, opaque bool) copied {
	const missing = -2
	steps := []*Step{s.Look("PEXPIRETIME", key)}
	if !opaque {
		steps = append(steps, s.Look("DUMP", key))
	}
	return func() ([][]byte, int64, error) {
		expireAt := steps[0].Reply.Int()
		if err := FirstError(steps...); err != nil || expireAt == missing {
			return nil, 0, err
		} else if opaque {
			return Opaque(key), 0, nil
		}
		expireAt = max(0, expireAt)
		return restoring(key, expireAt, steps[1].Reply.Text()), expireAt, nil
	}
}

func restoring(key []byte, expireAt int64, payload []byte) [][]byte {
	return [][]byte{[]byte("RESTORE"), key, strconv.AppendInt(nil, expireAt, 10), payload, []byte("REPLACE"), []byte("ABSTTL")}
}

// runOnCopies returns the keys that are lacking or, if none is, the handler's error.
func (s *Steps) runOnCopies(handler func(*Call) error) (lacking []database.Key, err error) {
	c, w, room := s.call, s.call.worker, &s.call.engine.scratch
	room.open()
	defer room.mu.Unlock()
	own, tx, events := w.tx, room.tx, w.events
	w.tx, c.Keys, tx.Now = tx, tx, time.Now().UnixMilli()
	defer func() {
		tx.Observer, tx.Absent, tx.Created, tx.Expiry = nil, nil, nil, storage.Keep
		for _, key := range slices.AppendSeq(room.changed, maps.Keys(s.copies)) {
			tx.DB = key.DB
			tx.Delete([]byte(key.Name))
		}
		w.tx, c.Keys, w.events, room.changed, room.raised = own, own, events, nil, nil
	}()
	if err := s.load(); err != nil {
		return nil, err
	}
	tx.DB, tx.Expiry, tx.Observer = own.DB, own.Expiry, room
	tx.Created = func(key []byte) { c.Notify(created, key) }
	tx.Absent = func(key []byte) {
		if name := (database.Key{DB: tx.DB, Name: string(key)}); s.copies[name] == nil {
			lacking = append(lacking, name)
		}
	}
	// The owners choose among the events. Those of a key that is only read would cost a step each.
	w.events |= ^config.KeyMissEvents
	start := c.Reply.Mark()
	if err = handler(c); len(lacking) > 0 {
		c.Reply.Rewind(start)
		return lacking, nil
	}
	tx.Absent = nil
	if failure := s.sendBack(room); failure != nil {
		return nil, failure
	}
	return nil, err
}

// load makes the copies. It holds the time back so that none has expired, which is for its owner to say.
func (s *Steps) load() error {
	tx := s.call.Keys
	tx.Expiry = storage.Keep
	for key, source := range s.copies {
		command, expireAt, err := source()
		if tx.DB = key.DB; err == nil && command != nil {
			_, err = s.runAside(command...)
		}
		if err != nil {
			return err
		}
		if expireAt != 0 {
			tx.Now = min(tx.Now, expireAt-1)
		}
	}
	return nil
}

// sendBack replaces the owners' values by the copies that have changed, and has the owners raise the events.
func (s *Steps) sendBack(room *scratch) error {
	tx, writes := room.tx, map[database.Key][][]byte{}
	for _, key := range room.changed {
		if tx.DB = key.DB; writes[key] != nil {
			continue
		}
		name := []byte(key.Name)
		writes[key] = [][]byte{[]byte("DEL"), name}
		if v, found := tx.Peek(name); found {
			payload, err := s.runAside([]byte("DUMP"), name)
			if err != nil {
				return err
			}
			writes[key] = restoring(name, v.ExpireAt, payload.Text())
		}
	}
	sent := map[database.Key]*Step{}
	stepOn := func(key database.Key) *Step {
		if tx.DB = key.DB; sent[key] != nil {
			return sent[key]
		} else if command := writes[key]; command != nil {
			sent[key] = s.Look(string(command[0]), command[1:]...)
		} else {
			sent[key] = s.Look("TYPE", []byte(key.Name))
		}
		sent[key].Vital = true
		return sent[key]
	}
	for _, r := range room.raised {
		step := stepOn(r.key)
		step.Events = append(step.Events, crossshard.Event{Class: uint16(r.event.Class), Name: r.event.Name})
	}
	for _, key := range room.changed {
		stepOn(key)
	}
	return nil
}

// runAside runs a handler for the rule's own ends, with no events.
func (s *Steps) runAside(args ...[]byte) (resp.Frame, error) {
	c, reply := *s.call, resp.Writer{}
	defer c.Mute()()
	c.Args, c.Reply, c.Spec = args, &reply, c.worker.port.table.Command(args[0])
	err := c.Spec.Run(&c)
	return reply.Buf, err
}
