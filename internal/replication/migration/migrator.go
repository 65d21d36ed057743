// Package migration copies the keys of some slots from one master to another, and
// keeps the copy up to date until the slots can change hands. It knows nothing of
// the topology. It may import rebuild, storage and the packages below them.
package migration

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/replication/replog"
	"shoal/internal/script/catalog"
	"shoal/slots"
	"shoal/storage"
)

// ErrFlushed ends a transfer when either side has removed all its keys.
var ErrFlushed = errors.New("the keyspace was flushed")

// Parts are what transfers run on.
type Parts struct {
	Settings *config.Store
	Keyspace *storage.Keyspace
	Room     Room
	Log      *replog.Log
	Gate     *replog.Gate
	// NewImporter returns what runs commands on the slots, and on no others, and
	// appends them to Log. It stops waiting when ctx ends.
	NewImporter func(ctx context.Context, ranges []slots.Range) Importer
	// NewFilter returns what picks the slots' writes out of Log, from a place where
	// that has selected db. What it picks starts in database 0.
	NewFilter func(ranges []slots.Range, db database.ID) Filter
	// Drop deletes a copy of the slots by logged records, and flushes Log.
	Drop func(ctx context.Context, ranges []slots.Range) error
}

// An Importer runs the whole commands and transactions at the start of p,
// flushes the log and returns their length. The rest is offered again.
type Importer interface {
	Apply(p []byte) (n int, err error)
}

// A Filter appends to dst those that it picks of the whole commands at the start
// of p, and returns how much of p it read. The rest is offered again.
type Filter interface {
	Filter(dst, p []byte) (_ []byte, n int, _ error)
}

// Migrator runs a node's transfers, any number at once if they share no slot.
type Migrator struct {
	Parts
	// limiter is shared, since the rate limit is the node's.
	limiter *rate.Limiter
	// maxHeld bounds both the old values and the writes that wait for one target.
	maxHeld int64
}

// New returns a Migrator. It starts nothing.
func New(parts Parts) *Migrator {
	return &Migrator{Parts: parts, limiter: rate.NewLimiter(rate.Inf, maxFrame), maxHeld: 256 << 20}
}

// Job describes one side of a transfer.
type Job struct {
	// Slots ascend and do not overlap.
	Slots []slots.Range
	// Patience is how long the other side may be silent. It must be positive.
	Patience time.Duration
	// CatalogAfter is how much of the source's catalog the target has already.
	CatalogAfter catalog.Cursor
	// Accesses says that the target takes the recency or frequency of each key.
	Accesses bool

	// Finishing, if set, is called on the target once all has been applied, before
	// the last wait at the gate and the last check for a flush.
	Finishing func(ctx context.Context) error
	// Received, if set, follows the bytes that the target has taken.
	Received *atomic.Int64
}
