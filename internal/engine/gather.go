package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/datatype"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

// scratch is a keyspace in which a home runs a handler on copies of other shards' values.
type scratch struct {
	mu       sync.Mutex
	keyspace *storage.Keyspace
	tx       *storage.Tx // holds every slot
	// changed are the keys that the handler has changed, and absent those that it looked for in vain.
	changed, absent []database.Key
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

// copied is a value as its owner has it.
type copied struct{ payload, expiry *Step }

// Gather is the Split of a command that has none. It copies the values to the home, runs
// the handler on the copies, and sends back those that changed. So it takes as long as the values are large.
func Gather(c *Call, s *Steps) error {
	var wanted []database.Key
	for _, key := range c.Spec.AppendKeys(nil, c.Args) {
		wanted = append(wanted, database.Key{DB: c.Keys.DB, Name: string(key)})
	}
	// A handler may look for keys that it does not name, as SORT does. It is then run again with those.
	for copies := map[database.Key]copied{}; ; {
		s.quietly(func() {
			for _, key := range wanted {
				if _, known := copies[key]; !known {
					c.In(key.DB, func() {
						copies[key] = copied{s.Send("DUMP", []byte(key.Name)), s.Send("PEXPIRETIME", []byte(key.Name))}
					})
				}
			}
		})
		if err := s.Wait(); err != nil {
			return err
		}
		var err error
		if wanted, err = s.runOnCopies(copies); len(wanted) == 0 {
			return err
		}
	}
}

// quietly has the steps that are sent meanwhile raise no events.
func (s *Steps) quietly(send func()) {
	w := s.call.worker
	w.muted = true
	send()
	w.muted = false
}

// runOnCopies returns the keys that are lacking or, if none is, the handler's error.
func (s *Steps) runOnCopies(copies map[database.Key]copied) (lacking []database.Key, err error) {
	c, w, room := s.call, s.call.worker, &s.call.engine.scratch
	room.open()
	defer room.mu.Unlock()
	own, tx := w.tx, room.tx
	w.tx, c.Keys, tx.Now, tx.Observer = tx, tx, time.Now().UnixMilli(), nil
	defer func() {
		tx.Observer, tx.Absent, tx.Expiry = nil, nil, storage.Keep
		for _, key := range slices.AppendSeq(room.changed, maps.Keys(copies)) {
			tx.DB = key.DB
			tx.Delete([]byte(key.Name))
		}
		w.tx, c.Keys, room.changed = own, own, nil
	}()
	if err := s.load(copies); err != nil {
		return nil, err
	}
	tx.DB, tx.Expiry, tx.Observer = own.DB, storage.Hide, room
	tx.Absent = func(key []byte) {
		name := database.Key{DB: tx.DB, Name: string(key)}
		if _, known := copies[name]; !known {
			lacking = append(lacking, name)
		}
	}
	start, outbox, posted := c.Reply.Mark(), w.outbox, len(w.afterLog)
	if err = c.Spec.Run(c); len(lacking) > 0 {
		c.Reply.Rewind(start)
		w.outbox, w.afterLog = outbox, w.afterLog[:posted]
		return lacking, nil
	}
	tx.Absent = nil
	return nil, cmp.Or(s.sendBack(room.changed), err)
}

func (s *Steps) load(copies map[database.Key]copied) error {
	tx := s.call.Keys
	tx.Expiry = storage.Keep
	for key, value := range copies {
		if err := FirstError(value.payload, value.expiry); err != nil {
			return err
		}
		if tx.DB = key.DB; !value.payload.Reply.Null() {
			expiry := strconv.AppendInt(nil, max(0, value.expiry.Reply.Int()), 10)
			if _, err := s.runAside("RESTORE", []byte(key.Name), expiry, value.payload.Reply.Text(), []byte("ABSTTL")); err != nil {
				return err
			}
		}
	}
	return nil
}

// sendBack replaces the owners' values by the copies that have changed.
func (s *Steps) sendBack(changed []database.Key) (err error) {
	tx, sent := s.call.Keys, map[database.Key]bool{}
	s.quietly(func() {
		for _, key := range changed {
			if tx.DB = key.DB; sent[key] || err != nil {
				continue
			}
			name := []byte(key.Name)
			v, found := tx.Peek(name)
			if sent[key] = true; !found {
				s.Send("DEL", name)
				continue
			}
			var payload resp.Frame
			if payload, err = s.runAside("DUMP", name); err == nil {
				s.Send("RESTORE", name, strconv.AppendInt(nil, v.ExpireAt, 10), payload.Text(), []byte("REPLACE"), []byte("ABSTTL")).Vital = true
			}
		}
	})
	return err
}

// runAside runs a handler for the rule's own ends, with no events.
func (s *Steps) runAside(name string, args ...[]byte) (resp.Frame, error) {
	c, reply := *s.call, resp.Writer{}
	defer c.Mute()()
	c.Args, c.Reply = append([][]byte{[]byte(name)}, args...), &reply
	c.Spec = c.worker.port.table.Command(c.Args[0])
	err := c.Spec.Run(&c)
	return reply.Buf, err
}
