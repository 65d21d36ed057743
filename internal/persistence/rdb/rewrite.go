package rdb

import (
	"bufio"
	"context"
	"io"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/storage"
)

// Rewrite writes the RDB file in from to w again, with the records that keep
// accepts, as it leaves them. The header depends on the keys, so keep sees each
// twice. The result names no Origin, since it is no longer that history's state.
func Rewrite(ctx context.Context, w io.Writer, from io.ReadSeeker, line config.RDBFormat, keep func(*storage.Record) bool) error {
	var summary Summary
	each := func(visit func(storage.Record) error) (err error) {
		if _, err := from.Seek(0, io.SeekStart); err != nil {
			return err
		}
		summary, err = Scan(ctx, bufio.NewReaderSize(from, 256<<10), func(r storage.Record) error {
			if !keep(&r) {
				return nil
			}
			return visit(r)
		})
		return err
	}
	counts := map[database.ID]storage.Counts{}
	if err := each(func(r storage.Record) error {
		in := counts[r.DB]
		if in.Keys++; r.ExpireAt != 0 {
			in.Expiring++
		}
		if r.Form == value.Extended {
			in.Extended[r.Type]++
		}
		counts[r.DB] = in
		return nil
	}); err != nil {
		return err
	}
	return save(ctx, w, counts, summary.Catalog, each, SaveOptions{Compress: true, Format: line, attempts: summary.Attempts})
}
