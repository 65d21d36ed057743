package rdb

import (
	"bufio"
	"context"
	"errors"

	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/wire/rdbwire"
	"shoal/storage"
)

// Scan reads an RDB file as Load does, but holds one key at a time, and shows
// each to visit, even if it is past its time. A record lasts only for the call.
// An error from visit ends the scan, and is returned as it is.
func Scan(ctx context.Context, r *bufio.Reader, visit func(storage.Record) error) (Summary, error) {
	return scan(ctx, r, config.Defaults(), visit)
}

// Check reads an RDB file, and fails if Load would once keys had been emptied. It
// counts only the keys and values, so a file that nearly fits can pass.
func Check(ctx context.Context, r *bufio.Reader, keys *storage.Keyspace, settings *config.Settings) (Summary, error) {
	size := int64(storage.BaseMemory)
	return scan(ctx, r, settings, func(record storage.Record) error {
		if size += int64(len(record.Key) + len(record.Bytes)); record.Object != nil {
			size += int64(record.Object.Size())
		}
		return keys.CouldHold(size)
	})
}

func scan(ctx context.Context, r *bufio.Reader, settings *config.Settings, visit func(storage.Record) error) (Summary, error) {
	scratch := storage.New()
	l := &loader{
		input: input{Reader: datatype.Reader{Decoder: rdbwire.NewDecoder(r), Settings: settings}},
		batch: batch{keys: scratch},
		visit: visit,
	}
	summary, err := l.run(ctx)
	if closeErr := scratch.Close(); closeErr != nil {
		err = errors.Join(err, closeErr)
	}
	return summary, err
}
