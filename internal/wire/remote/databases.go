package remote

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/database"
)

// Database is a line of INFO keyspace.
type Database struct {
	ID   database.ID
	Keys int64
	// ExpiringHashes counts the hashes that have a field with an expiry time.
	ExpiringHashes int64
}

// Databases returns those that hold keys, in ascending order. One whose number no
// Shoal can have is given as database.Max.
func (i Info) Databases() (all []Database) {
	for line := range strings.Lines(string(i)) {
		name, _, _ := strings.Cut(line, ":")
		digits, named := strings.CutPrefix(name, "db")
		id, err := strconv.ParseUint(digits, 10, 64)
		if !named || err != nil {
			continue
		}
		count := func(subfield string) int64 {
			n, _ := strconv.ParseInt(Info(line).Subfield(name, subfield), 10, 64) // absent is none
			return n
		}
		all = append(all, Database{
			ID: database.ID(min(id, database.Max)), Keys: count("keys"),
			ExpiringHashes: max(count("subexpiry"), count("keys_with_volatile_items")), // Redis's name, and Valkey's
		})
	}
	return all
}

// Keys counts the keys of all databases.
func (i Info) Keys() (keys int64) {
	for _, db := range i.Databases() {
		keys += db.Keys
	}
	return keys
}

// In returns a connection of a server that has selected a database. It fails for
// good once it breaks, so no command runs in another. The caller closes it.
func (d *Dialer) In(ctx context.Context, address string, db database.ID) (*redis.Conn, error) {
	conn := d.client(pool{address, db != 0}).Conn()
	if db == 0 {
		return conn, nil
	}
	if err := conn.Select(ctx, int(db)).Err(); err != nil {
		_ = conn.Close() // it only goes back to the pool
		return nil, err
	}
	return conn, nil
}

// CheckDatabase returns an error if one of the nodes refuses to select a database.
// It passes over those that do not answer.
func (d *Dialer) CheckDatabase(ctx context.Context, nodes []string, db database.ID) error {
	for _, address := range nodes {
		brief, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err := d.In(brief, address, db)
		switch cancel(); {
		case err == nil:
			_ = conn.Close() // it only goes back to the pool
		case redis.HasErrorPrefix(err, "DB index"):
			return fmt.Errorf("%s has no database %d: start every node with a cluster-databases (in a Sentinel group, databases) above that, and upgrade any that runs 0.1.0", address, db)
		case errors.As(err, new(redis.Error)):
			return fmt.Errorf("%s does not let the user into database %d: %w", address, db, err)
		}
	}
	return ctx.Err()
}
