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
	size, onDisk := int64(storage.BaseMemory), keys.Tier().Capacity
	return scan(ctx, r, settings, func(record storage.Record) error {
		value := len(record.Bytes)
		if record.Object != nil {
			value += record.Object.Size()
		}
		if keys.MayGoCold(value) && onDisk >= int64(value) {
			onDisk, value = onDisk-int64(value), 0
		}
		size += int64(len(record.Key) + value)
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
