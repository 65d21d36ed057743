package load

import (
	"bytes"
	"errors"

	"github.com/redis/go-redis/v9"

	"shoal/internal/persistence/rdb"
	"shoal/slots"
	"shoal/storage"
)

// Outcome is what Add or Compare found under a key.
type Outcome uint8

// The outcomes.
const (
	// Absent means that the cluster lacked the key.
	Absent Outcome = iota
	// Same means that it had the key with an equal value, whatever its expiry time.
	Same
	Different
)

// Add gives a key its value and expiry, unless it exists when the write arrives. It
// keeps nothing of r, and calls found on some other goroutine, before Flush returns.
func (l *Loader) Add(r storage.Record, found func(key []byte, o Outcome)) error {
	key := bytes.Clone(r.Key)
	payload, comparison := rdb.AppendPayload(nil, r.Value, true), l.comparing(key, r, Different, found)
	return l.enqueue(len(payload), &write{
		args: []any{"RESTORE", key, r.ExpireAt, payload, "ABSTTL"}, route: route{slot: slots.Of(key)},
		next: func(reply *redis.Cmd) (*write, error) {
			if redis.HasErrorPrefix(reply.Err(), "BUSYKEY") {
				return comparison, nil
			}
			if reply.Err() == nil {
				found(key, Absent)
			}
			return nil, reply.Err()
		},
	})
}

// Compare is Add without the write.
func (l *Loader) Compare(r storage.Record, found func(key []byte, o Outcome)) error {
	// The reply is about as large as the value in the file.
	return l.enqueue(len(rdb.AppendPayload(nil, r.Value, false)), l.comparing(bytes.Clone(r.Key), r, Absent, found))
}

// comparing goes by digests, since equal values can have different payloads. A key
// that is not there has the outcome missing.
func (l *Loader) comparing(key []byte, r storage.Record, missing Outcome, found func([]byte, Outcome)) *write {
	want := rdb.DigestValue(r.Value)
	return &write{args: []any{"DUMP", key}, route: route{slot: slots.Of(key)}, next: func(reply *redis.Cmd) (*write, error) {
		payload, err := reply.Text()
		if errors.Is(err, redis.Nil) {
			found(key, missing)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		outcome := Different
		if got, err := l.digester.Payload([]byte(payload)); err == nil && got == want {
			outcome = Same
		}
		found(key, outcome)
		return nil, nil
	}}
}
