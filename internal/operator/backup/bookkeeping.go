package backup

import (
	"bytes"
	"context"
	"io"

	"shoal/internal/config"
	"shoal/internal/operator/replay"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/rdb"
	"shoal/storage"
)

// While an import or a restore fills a cluster, it keeps keys of its own there, and
// holds expiry times by moving them far ahead. Neither belongs in a backup.

// isRestores reports whether a key is a restore's own.
func isRestores(key []byte) bool {
	return bytes.HasPrefix(key, []byte(stagingPrefix)) || string(key) == markerKey
}

// isImports reports whether a key is an import's own, or a standby's.
func isImports(key []byte) bool {
	return bytes.HasPrefix(key, []byte("shoal:")) && replay.IsOwn(string(key))
}

// showsImport reports whether a record can only come from a cluster that an import
// was filling. A field's held time does not show that, since a client can set one like it.
func showsImport(r storage.Record) bool {
	bare := storage.Record{}
	bare.ExpireAt = r.ExpireAt
	replay.Unhold(&bare)
	return isImports(r.Key) || bare.ExpireAt != r.ExpireAt && !isRestores(r.Key)
}

// clean reports whether a record is the user's, and if held is set gives it its true expiry times.
func clean(r *storage.Record, held bool) bool {
	if held {
		replay.Unhold(r)
	}
	return !isRestores(r.Key) && !isImports(r.Key)
}

// cleanFile writes an RDB file again with only what clean leaves of it.
func cleanFile(ctx context.Context, p *part, format config.RDBFormat, held bool) (content, error) {
	file, err := openRegular(p.path)
	if err != nil {
		return content{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	if err := disk.Replace(disk.OS{}, p.path, func(w io.Writer) error {
		return rdb.Rewrite(ctx, w, file, format, func(r *storage.Record) bool { return clean(r, held) })
	}); err != nil {
		return content{}, err
	}
	return p.check(ctx, unmetered, ignore)
}
