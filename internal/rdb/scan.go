package rdb

import (
	"bufio"
	"context"
	"errors"

	"shoal/internal/config"
	"shoal/internal/rdb/wire"
	"shoal/storage"
)

// Scan reads an RDB file as Load does, but holds one key at a time, and shows
// each to visit, even if it is past its time. A record lasts only for the call.
// An error from visit ends the scan, and is returned as it is.
func Scan(ctx context.Context, r *bufio.Reader, visit func(storage.Record) error) (Summary, error) {
	scratch := storage.New()
	l := &loader{
		input: input{Decoder: wire.NewDecoder(r), settings: config.Defaults()},
		batch: batch{keys: scratch},
		visit: visit,
	}
	summary, err := l.run(ctx)
	if closeErr := scratch.Close(); closeErr != nil {
		err = errors.Join(err, closeErr)
	}
	return summary, err
}
