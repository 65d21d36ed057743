package replay

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"shoal/internal/base/database"
)

const (
	// hashesAtOnce and fieldsAtOnce bound the names that releaseFields holds.
	hashesAtOnce = 256
	fieldsAtOnce = 1000
)

// Release gives each key and field in a scope its true expiry, and counts those keys.
// It deletes the bookkeeping that an earlier import has left there.
func (w *Writer) Release(ctx context.Context, s Scope, count func(keys int64)) error {
	if err := w.releaseFields(ctx, s); err != nil {
		return err
	}
	var b Batch
	return w.Sweep(ctx, s, func(db database.ID, keys []string) error {
		reads := make([][][]byte, len(keys))
		for i, key := range keys {
			reads[i] = Command("PEXPIRETIME", key)
		}
		times, err := w.read(ctx, db, reads)
		if err != nil {
			return err
		}
		for i, key := range keys {
			if at := times[i].Int(); s.Match == "" && IsOwn(key) {
				b.Add(db, Command("DEL", key))
			} else if keyShift.isHeld(at) {
				count(1)
				b.Add(db, Command("PEXPIREAT", key, strconv.FormatInt(keyShift.release(at), 10)))
			}
		}
		return w.Commit(ctx, &b, "")
	})
}

func (w *Writer) releaseFields(ctx context.Context, s Scope) error {
	s.expiringHashes = true
	return w.Sweep(ctx, s, func(db database.ID, all []string) error {
		for keys := range slices.Chunk(all, hashesAtOnce) {
			cursors := map[string]string{}
			for _, key := range keys {
				cursors[key] = "0"
			}
			for len(cursors) > 0 {
				if err := w.releaseSomeFields(ctx, db, cursors); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// releaseSomeFields advances the scan of each hash in cursors, and removes those that end.
func (w *Writer) releaseSomeFields(ctx context.Context, db database.ID, cursors map[string]string) error {
	var scans, reads [][][]byte
	for key, cursor := range cursors {
		scans = append(scans, Command("HSCAN", key, cursor, "COUNT", strconv.Itoa(fieldsAtOnce), "NOVALUES"))
	}
	pages, err := w.read(ctx, db, scans)
	if err != nil {
		return err
	}
	for i, page := range pages {
		key, parts := string(scans[i][1]), page.List()
		if len(parts) != 2 {
			return errors.New("the cluster gave a faulty answer to HSCAN")
		}
		if cursors[key] = parts[0].Text(); cursors[key] == "0" {
			delete(cursors, key)
		}
		if fields := parts[1].List(); len(fields) > 0 {
			read := Command("HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields)))
			for _, field := range fields {
				read = append(read, []byte(field.Text()))
			}
			reads = append(reads, read)
		}
	}
	replies, err := w.read(ctx, db, reads)
	if err != nil {
		return err
	}
	var b Batch
	for i, reply := range replies {
		key, fields, times := string(reads[i][1]), reads[i][4:], reply.List()
		for j, at := range times[:min(len(times), len(fields))] {
			if fieldShift.isHeld(at.Int()) {
				b.Add(db, Command("HPEXPIREAT", key, strconv.FormatInt(fieldShift.release(at.Int()), 10), "FIELDS", "1", string(fields[j])))
			}
		}
		if b.Full() || i == len(replies)-1 {
			if err := w.Commit(ctx, &b, ""); err != nil {
				return err
			}
		}
	}
	return nil
}
