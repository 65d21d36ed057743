package backup

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/base/glob"
	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/slots"
	"shoal/storage"
)

// content is what one reading of an RDB file found, in the slots that were wanted.
type content struct {
	// keys includes the expired.
	keys, expired int64
	// chosen counts those that have not expired and match the part's pattern.
	chosen int64
	// highest is the last database that holds a chosen key.
	highest  database.ID
	occupied topology.SlotSet
	bytes    int64
	sha256   string
	catalog  catalog.Contents
	modules  []string
}

// A meter is told of the bytes that have been read.
type meter func(bytes int64)

func (m meter) Write(p []byte) (int, error) {
	m(int64(len(p)))
	return len(p), nil
}

// scan reads an RDB file, and shows visit the wanted keys that have not expired
// by now, a Unix millisecond.
func scan(ctx context.Context, file io.Reader, wanted topology.SlotSet, now int64, advance meter, visit func(storage.Record) error) (c content, err error) {
	sum := sha256.New()
	count := meter(func(n int64) { c.bytes += n })
	in := bufio.NewReaderSize(io.TeeReader(file, io.MultiWriter(sum, count, advance)), 256<<10)
	var occupied [slots.Count]bool
	summary, err := rdb.Scan(ctx, in, func(r storage.Record) error {
		slot := slots.Of(r.Key)
		if !wanted.Has(slot) {
			return nil
		}
		if c.keys++; expired(r.Value, now) {
			c.expired++
			return nil
		}
		occupied[slot] = true
		return visit(r)
	})
	if err != nil {
		return c, err
	}
	if rest, err := io.Copy(io.Discard, in); err != nil {
		return c, err
	} else if rest > 0 {
		return c, fmt.Errorf("%d bytes follow the end of the snapshot", rest)
	}
	c.occupied = slots.Ranges(func(s slots.Slot) bool { return occupied[s] })
	c.catalog, c.modules = summary.Catalog, summary.Modules
	c.sha256 = hex.EncodeToString(sum.Sum(nil))
	return c, nil
}

// expired reports whether a key, or every field of it, is past its time.
func expired(v value.Value, now int64) bool {
	if v.ExpireAt != 0 && v.ExpireAt <= now {
		return true
	}
	elements := data.Of(v.Type).Expiry
	return v.Form == value.Extended && elements != nil && elements.Left(v, now) == 0
}

func ignore(storage.Record) error { return nil }

func (p *part) read(ctx context.Context, wanted topology.SlotSet, advance meter, visit func(storage.Record) error) (content, error) {
	file, err := openRegular(p.path)
	if err != nil {
		return content{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	var refused error
	var chosen int64
	var highest database.ID
	c, err := scan(ctx, file, wanted, p.now, advance, func(r storage.Record) error {
		if p.match == "" || glob.Match(p.match, r.Key) {
			chosen, highest = chosen+1, max(highest, r.DB)
			refused = visit(r)
		}
		return refused
	})
	c.chosen, c.highest = chosen, highest
	switch {
	case err == nil, refused != nil, ctx.Err() != nil:
		return c, err
	// Shoal writes nothing that it cannot read, so in its own files that is damage.
	case errors.Is(err, rdb.ErrUnsupported) && p.listed == nil:
		return c, fmt.Errorf("%s cannot be restored: %w", p.path, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return c, fmt.Errorf("%s is damaged or cut short: %w", p.path, err)
	}
	return c, fmt.Errorf("%s is damaged: %w", p.path, err)
}

// verify decodes every value of every part, and sets their content.
func verify(ctx context.Context, parts []*part, advance meter) (err error) {
	var seen, shared topology.SlotSet
	for _, p := range parts {
		switch p.content, err = p.read(ctx, p.wanted, advance, ignore); {
		case err != nil:
			return err
		case p.listed == nil:
		case !strings.EqualFold(p.content.sha256, p.listed.SHA256):
			return fmt.Errorf("%s is damaged or from another backup: its checksum is not the manifest's", p.path)
		case p.content.keys != p.listed.Keys:
			return fmt.Errorf("the manifest is damaged: it gives %s %d keys, and the file has %d in those slots", p.path, p.listed.Keys, p.content.keys)
		}
		shared = shared.Union(seen.Intersect(p.content.occupied))
		seen = seen.Union(p.content.occupied)
	}
	return refuseDuplicates(ctx, parts, shared)
}

// refuseDuplicates looks for a key that is in two files, since one of its values
// would be lost. It holds 8 bytes for each key of the slots that files share.
func refuseDuplicates(ctx context.Context, parts []*part, shared topology.SlotSet) error {
	each := func(visit func(*part, database.Key) error) error {
		for _, p := range parts {
			if len(p.content.occupied.Intersect(shared)) == 0 {
				continue
			}
			if _, err := p.read(ctx, shared, func(int64) {}, func(r storage.Record) error {
				return visit(p, database.Key{DB: r.DB, Name: string(r.Key)})
			}); err != nil {
				return err
			}
		}
		return nil
	}
	seed := maphash.MakeSeed()
	var hashes []uint64
	if err := each(func(_ *part, key database.Key) error {
		hashes = append(hashes, maphash.Comparable(seed, key))
		return nil
	}); err != nil {
		return err
	}
	slices.Sort(hashes)
	// A few suspects are enough: nearly every one is a true duplicate.
	const maxSuspects = 1024
	suspects := map[uint64]bool{}
	for i := 1; i < len(hashes) && len(suspects) < maxSuspects; i++ {
		if hashes[i] == hashes[i-1] {
			suspects[hashes[i]] = true
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	holders := map[database.Key]*part{}
	return each(func(p *part, key database.Key) error {
		if first := holders[key]; first != nil {
			key.Name = fmt.Sprintf("%.100s", key.Name)
			return fmt.Errorf("the key %s is in both %s and %s; keep one file of each shard, or restore them one by one with --replace", spell(key), first.path, p.path)
		}
		if suspects[maphash.Comparable(seed, key)] {
			holders[key] = p
		}
		return nil
	})
}
