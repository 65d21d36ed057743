package importer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/data/dict"
	"shoal/internal/data/hash"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

// A hash field's expiry is held as a key's is, by adding fieldShift to it, which is
// half of the latest that a field can have. That latest one needs no holding. Held
// times keep their order, so the conditions GT and LT decide as on the source.
const fieldShift = dict.MaxDeadline / 2

func isHeldField(at int64) bool { return at > fieldShift && at < dict.MaxDeadline }

// holdField returns the expiry that stands for at, in Unix milliseconds, during the import.
func holdField(key []byte, at int64) (int64, error) {
	switch {
	case isHeldField(at):
		return at, fatalf("a field of key %.100q expires between the years 3084 and 4199, which the import keeps for its own use: HPERSIST it first", key)
	case at >= dict.MaxDeadline:
		return dict.MaxDeadline, nil
	}
	return fieldShift + max(at, 1), nil
}

// holdFields holds, in place, the expiry of each field of a value that has such.
func holdFields(key []byte, v value.Value) (failure error) {
	if v.Type == value.Hash && v.Form == value.Extended {
		hash.Retime(v, func(at int64) int64 {
			held, err := holdField(key, at)
			failure = cmp.Or(failure, err)
			return held
		})
	}
	return failure
}

// holdPayload is holdFields for what DUMP gives.
func (b *batch) holdPayload(key, payload []byte) ([]byte, error) {
	if !rdb.IsExtended(payload) {
		return payload, nil
	}
	err := b.payloads.Visit(payload, func(v value.Value) error {
		err := holdFields(key, v)
		payload = rdb.AppendPayload(nil, v, false)
		return err
	})
	if err != nil {
		return nil, fatalf("the source restored key %.100q, which the import cannot carry over: %w", key, err)
	}
	return payload, nil
}

func holdFieldTime(key []byte, unit string, number []byte) (int64, error) {
	at, err := absolute(key, unit, number)
	if err != nil {
		return 0, err
	}
	return holdField(key, at)
}

// expireFields keeps the conditions, since Valkey also names the fields for which they failed.
func (b *batch) expireFields(unit string, args [][]byte) error {
	if len(args) < 3 {
		return malformed(string(args[0]))
	}
	at, err := holdFieldTime(args[1], unit, args[2])
	if err == nil {
		b.add(args[1], append(request{"HPEXPIREAT", args[1], at}, remote.Args(args[3:])...))
	}
	return err
}

// setFields carries over HSETEX or HGETEX, in whose list a field takes width
// arguments. Redis lets the options follow that list.
func (b *batch) setFields(name string, args [][]byte, width int) error {
	key, r := args[1], request{name, args[1]}
	var list request
	for rest := args[2:]; len(rest) > 0; {
		switch option := strings.ToUpper(string(rest[0])); option {
		case "FIELDS":
			_, after, ok := counted(rest[1:], width)
			if !ok {
				return malformed(name)
			}
			list, rest = remote.Args(rest[:len(rest)-len(after)]), after
		case "EX", "PX", "EXAT", "PXAT":
			if len(rest) == 1 {
				return malformed(name)
			}
			at, err := holdFieldTime(key, option, rest[1])
			if err != nil {
				return err
			}
			r, rest = append(r, "PXAT", at), rest[2:]
		default:
			r, rest = append(r, rest[0]), rest[1:]
		}
	}
	b.add(key, append(r, list...))
	return nil
}

const (
	// hashesAtOnce and fieldsAtOnce bound the names that releaseFields holds.
	hashesAtOnce = 256
	fieldsAtOnce = 1000
)

// releaseFields gives each hash field its true expiry.
func (w *writer) releaseFields(ctx context.Context) error {
	return w.sweep(ctx, scope{slots: topology.AllSlots(), expiringHashes: true}, func(p page) error {
		for keys := range slices.Chunk(p.keys, hashesAtOnce) {
			cursors := map[string]string{}
			for _, key := range keys {
				cursors[key] = "0"
			}
			for len(cursors) > 0 {
				if err := w.releaseSomeFields(ctx, p.db, cursors); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// releaseSomeFields advances the scan of each hash in cursors, and removes those that end.
func (w *writer) releaseSomeFields(ctx context.Context, db database.ID, cursors map[string]string) error {
	var keys []string
	var scans, reads, writes []*step
	for key, cursor := range cursors {
		keys, scans = append(keys, key), append(scans, onKey(db, "HSCAN", key, cursor, "COUNT", fieldsAtOnce, "NOVALUES"))
	}
	if err := w.run(ctx, scans); err != nil {
		return err
	}
	type part struct {
		key    string
		fields []any
	}
	var parts []part
	for i, scan := range scans {
		p, reply := part{key: keys[i]}, scan.replies[0].List()
		if len(reply) != 2 {
			return fatalf("the target gave a faulty answer to HSCAN")
		}
		if cursors[p.key] = reply[0].Text(); reply[0].Text() == "0" {
			delete(cursors, p.key)
		}
		for _, field := range reply[1].List() {
			p.fields = append(p.fields, field.Text())
		}
		if len(p.fields) > 0 {
			parts, reads = append(parts, p), append(reads, onKey(db, "HPEXPIRETIME", p.key, append([]any{"FIELDS", len(p.fields)}, p.fields...)...))
		}
	}
	if err := w.run(ctx, reads); err != nil {
		return err
	}
	for i, p := range parts {
		s, times := &step{slot: reads[i].slot}, reads[i].replies[0].List()
		for j, at := range times[:min(len(times), len(p.fields))] {
			if isHeldField(at.Int()) {
				s.add(db, request{"HPEXPIREAT", p.key, at.Int() - fieldShift, "FIELDS", 1, p.fields[j]})
			}
		}
		if len(s.requests) > 0 {
			writes = append(writes, s)
		}
	}
	return w.run(ctx, writes)
}
