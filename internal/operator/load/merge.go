package load

import (
	"errors"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
	"shoal/internal/persistence/rdb"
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
func (l *Loader) Add(r storage.Record, found func(database.Key, Outcome)) error {
	key := keyOf(r)
	payload, comparison := rdb.AppendPayload(nil, r.Value, true), l.comparing(r, Different, found)
	return l.enqueue(len(payload), &write{
		args: []any{"RESTORE", key.Name, r.ExpireAt, payload, "ABSTTL"}, route: routeOf(r),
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

func keyOf(r storage.Record) database.Key { return database.Key{DB: r.DB, Name: string(r.Key)} }

// Compare is Add without the write.
func (l *Loader) Compare(r storage.Record, found func(database.Key, Outcome)) error {
	// The reply is about as large as the value in the file.
	return l.enqueue(len(rdb.AppendPayload(nil, r.Value, false)), l.comparing(r, Absent, found))
}

// comparing goes by digests, since equal values can have different payloads. A key
// that is not there has the outcome missing.
func (l *Loader) comparing(r storage.Record, missing Outcome, found func(database.Key, Outcome)) *write {
	key, want := keyOf(r), rdb.DigestValue(r.Value)
	return &write{args: []any{"DUMP", key.Name}, route: routeOf(r), next: func(reply *redis.Cmd) (*write, error) {
		payload, err := reply.Text()
		if errors.Is(err, redis.Nil) {
			found(key, missing)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		outcome := Different
		if got, err := l.payloads.Digest([]byte(payload)); err == nil && got == want {
			outcome = Same
		}
		found(key, outcome)
		return nil, nil
	}}
}
