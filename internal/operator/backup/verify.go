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
	"io/fs"
	"slices"
	"strings"

	"shoal/internal/base/database"
	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/progress"
	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/slots"
	"shoal/storage"
)

// content is what one reading of an RDB file found, in the slots that were wanted.
type content struct {
	keys int64
	// bookkeeping says that some are an import's or a restore's own, and held that an import held the expiry times.
	bookkeeping, held bool
	occupied          topology.SlotSet
	bytes             int64
	sha256            string
	catalog           catalog.Contents
	modules           []string
}

// A meter is told of the bytes that have been read.
type meter func(bytes int64)

func (m meter) Write(p []byte) (int, error) {
	m(int64(len(p)))
	return len(p), nil
}

// scan reads an RDB file, and shows visit the wanted keys.
func scan(ctx context.Context, file io.Reader, wanted topology.SlotSet, advance meter, visit func(storage.Record) error) (c content, err error) {
	sum := sha256.New()
	count := meter(func(n int64) { c.bytes += n })
	in := bufio.NewReaderSize(io.TeeReader(file, io.MultiWriter(sum, count, advance)), 256<<10)
	var occupied [slots.Count]bool
	summary, err := rdb.Scan(ctx, in, func(r storage.Record) error {
		slot := slots.Of(r.Key)
		if !wanted.Has(slot) {
			return nil
		}
		c.keys++
		c.held = c.held || showsImport(r)
		c.bookkeeping = c.bookkeeping || c.held || isRestores(r.Key)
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

func unmetered(int64) {}

func ignore(storage.Record) error { return nil }

func (p *part) read(ctx context.Context, wanted topology.SlotSet, advance meter, visit func(storage.Record) error) (content, error) {
	file, err := openRegular(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return content{}, fmt.Errorf("%s is missing", p.path)
	} else if err != nil {
		return content{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	var body io.Reader = file
	if p.compressed {
		expanded, err := history.Expand(file)
		if err != nil {
			return content{}, err
		}
		defer func() { _ = expanded.Close() }() // it only frees memory
		body = expanded
	}
	var refused error
	c, err := scan(ctx, body, wanted, advance, func(r storage.Record) error {
		refused = visit(r)
		return refused
	})
	switch {
	case err == nil, refused != nil, ctx.Err() != nil:
		return c, err
	// Shoal writes nothing that it cannot read, so in its own files that is damage.
	case errors.Is(err, rdb.ErrUnsupported) && p.sha256 == "":
		return c, fmt.Errorf("%s cannot be restored: %w", p.path, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return c, fmt.Errorf("%s is damaged or cut short: %w", p.path, err)
	}
	return c, fmt.Errorf("%s is damaged: %w", p.path, err)
}

// check reads the part's wanted keys, and fails unless the file is the one that was written.
func (p *part) check(ctx context.Context, advance meter, visit func(storage.Record) error) (content, error) {
	c, err := p.read(ctx, p.wanted, advance, visit)
	switch {
	case err != nil:
	case p.sha256 != "" && !strings.EqualFold(c.sha256, p.sha256):
		err = fmt.Errorf("%s is damaged or from another backup: its checksum is not the one that was recorded", p.path)
	case p.keys != nil && c.keys != *p.keys:
		err = fmt.Errorf("the manifest is damaged: it gives %s %d keys, and the file has %d in those slots", p.path, *p.keys, c.keys)
	}
	return c, err
}

// check decodes every value of every part, and sets their content and the tally.
func (s *source) check(ctx context.Context, report *progress.Reporter) (err error) {
	task := report.Start("Checking", totalSize(s.parts), progress.Bytes)
	defer task.End()
	var seen, shared topology.SlotSet
	s.tally = tally{}
	held := s.held
	for _, p := range s.parts {
		if p.content, err = p.check(ctx, task.Add, s.sift(&s.tally, ignore)); err != nil {
			return err
		}
		held = held || p.content.held
		shared = shared.Union(seen.Intersect(p.content.occupied))
		seen = seen.Union(p.content.occupied)
	}
	// Which keys have expired shows only now.
	if held != s.held {
		s.held = held
		return s.check(ctx, progress.New(io.Discard))
	}
	return s.refuseDuplicates(ctx, shared)
}

// readParts shows visit the keys of the parts, which check has read before.
func (s *source) readParts(ctx context.Context, report *progress.Reporter, visit func(storage.Record) error) error {
	task := report.Start("Restoring", totalSize(s.parts), progress.Bytes)
	defer task.End()
	for _, p := range s.parts {
		if c, err := p.read(ctx, p.wanted, task.Add, visit); err != nil {
			return err
		} else if c.sha256 != p.content.sha256 {
			return fmt.Errorf("%s changed after it was checked", p.path)
		}
	}
	return nil
}

// refuseDuplicates looks for a key that is in two files, since one of its values
// would be lost. It holds 8 bytes for each key of the slots that files share.
func (s *source) refuseDuplicates(ctx context.Context, shared topology.SlotSet) error {
	each := func(visit func(*part, database.Key) error) error {
		for _, p := range s.parts {
			if len(p.content.occupied.Intersect(shared)) == 0 {
				continue
			}
			if _, err := p.read(ctx, shared, unmetered, s.sift(new(tally), func(r storage.Record) error {
				return visit(p, database.Key{DB: r.DB, Name: string(r.Key)})
			})); err != nil {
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
