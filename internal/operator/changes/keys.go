package changes

import (
	"bufio"
	"context"
	"strconv"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/operator/feed"
	"shoal/internal/persistence/rdb"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// printKeys prints a copy as the commands that build it. None is a RESTORE, whose payload an application could not read.
func (r *run) printKeys(ctx context.Context, c *feed.Copy) error {
	var (
		parser  = resp.Parser{MaxBulk: config.MaxBulkLen}
		db      database.ID
		keys    [][]byte
		builder datatype.Commands
	)
	emit := func(args [][]byte) error {
		r.out.write(line{Type: "key", Time: c.Time, DB: &db, Keys: wordsOf(keys), Command: wordsOf(args)})
		return r.out.failure()
	}
	builder.Emit = func(command []byte) error {
		args, _, _ := parser.Parse(command, nil) // It is whole.
		return emit(args)
	}
	summary, err := rdb.Scan(ctx, bufio.NewReaderSize(c.Body, bufferSize), func(record storage.Record) error {
		if !r.matches(record.Key) {
			return nil
		}
		db, keys = record.DB, [][]byte{record.Key}
		if data.Of(record.Type).Rebuild(&builder, record.Key, record.Value); builder.Err != nil || record.ExpireAt == 0 {
			return builder.Err
		}
		return emit([][]byte{[]byte("PEXPIREAT"), record.Key, strconv.AppendInt(nil, record.ExpireAt, 10)})
	})
	if db, keys = 0, nil; err != nil || r.Match != "" {
		return err
	}
	for command := range summary.Catalog.Commands() {
		if err := builder.Emit(resp.AppendCommand(nil, command...)); err != nil {
			return err
		}
	}
	return r.out.flush()
}
