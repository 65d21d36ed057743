package standby

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"os"

	"shoal/internal/base/database"
)

const (
	// buckets is how many files each side of a difference has.
	buckets = 64
	// maxDigests bounds those that are in memory at once. A bucket with more is read several times.
	maxDigests = 1 << 16
)

// digest stands for a key with its database.
type digest [2]uint64

// difference finds the keys that are offered and not kept. Both lists lie in temporary
// files, in buckets by their digests, so its memory does not grow with them.
type difference struct {
	seeds         [2]maphash.Seed
	kept, offered [buckets]spool
	counts        [buckets]uint64
	atOnce        uint64
	scratch       []byte
}

// spool is a file without a name. Its writer remembers the first error.
type spool struct {
	file *os.File
	*bufio.Writer
}

func newDifference() (*difference, error) {
	d := &difference{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, atOnce: maxDigests}
	for i := range buckets {
		if err := cmp.Or(d.kept[i].open(), d.offered[i].open()); err != nil {
			d.close()
			return nil, spoolError(err)
		}
	}
	return d, nil
}

func spoolError(err error) error {
	return fmt.Errorf("cannot keep the names of the keys in a temporary file (%w): free some space, or set TMPDIR", err)
}

func (s *spool) open() (err error) {
	if s.file, err = os.CreateTemp("", "shoal-follow-"); err != nil {
		return err
	}
	s.Writer = bufio.NewWriter(s.file)
	return os.Remove(s.file.Name())
}

func (s *spool) rewind() (*bufio.Reader, error) {
	if err := s.Flush(); err != nil {
		return nil, err
	}
	_, err := s.file.Seek(0, io.SeekStart)
	return bufio.NewReader(s.file), err
}

func (d *difference) close() {
	for i := range buckets {
		_, _ = d.kept[i].file.Close(), d.offered[i].file.Close() // Nothing in them is needed, and nil is fine.
	}
}

func (d *difference) digestOf(db database.ID, key []byte) digest {
	return digest{maphash.Bytes(d.seeds[0], key), maphash.Bytes(d.seeds[1], key) + uint64(db)}
}

func (d *difference) keep(db database.ID, key []byte) {
	sum := d.digestOf(db, key)
	d.scratch = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(d.scratch[:0], sum[0]), sum[1])
	d.counts[sum[0]%buckets]++
	_, _ = d.kept[sum[0]%buckets].Write(d.scratch) // Here and below: others reports it.
}

func (d *difference) offer(db database.ID, key []byte) {
	d.scratch = binary.AppendUvarint(binary.AppendUvarint(d.scratch[:0], uint64(db)), uint64(len(key)))
	_, _ = d.offered[d.digestOf(db, key)[0]%buckets].Write(append(d.scratch, key...))
}

// others yields the difference, or ends with an error.
func (d *difference) others() iter.Seq2[database.Key, error] {
	return func(yield func(database.Key, error) bool) {
		kept := map[digest]struct{}{}
		for bucket := range buckets {
			for pass, passes := uint64(0), 1+d.counts[bucket]/d.atOnce; pass < passes; pass++ {
				within := func(sum digest) bool { return sum[0]/buckets%passes == pass }
				more, err := false, d.load(bucket, within, kept)
				if err == nil {
					more, err = d.visit(bucket, func(db database.ID, key []byte) bool {
						sum := d.digestOf(db, key)
						_, found := kept[sum]
						return found || !within(sum) || yield(database.Key{DB: db, Name: string(key)}, nil)
					})
				}
				if err != nil {
					yield(database.Key{}, spoolError(err))
				}
				if !more {
					return
				}
			}
		}
	}
}

// load replaces the contents of a set.
func (d *difference) load(bucket int, within func(digest) bool, set map[digest]struct{}) error {
	clear(set)
	in, err := d.kept[bucket].rewind()
	var record [16]byte
	for n := d.counts[bucket]; n > 0 && err == nil; n-- {
		_, err = io.ReadFull(in, record[:])
		if sum := (digest{binary.LittleEndian.Uint64(record[:]), binary.LittleEndian.Uint64(record[8:])}); within(sum) {
			set[sum] = struct{}{}
		}
	}
	return err
}

// visit reports whether it got through the offered keys of a bucket.
func (d *difference) visit(bucket int, see func(database.ID, []byte) bool) (bool, error) {
	in, err := d.offered[bucket].rewind()
	if err != nil {
		return false, err
	}
	for {
		db, err := binary.ReadUvarint(in)
		if err == io.EOF { //nolint:errorlint // Only this one is the end between two records.
			return true, nil
		}
		size, sizeErr := binary.ReadUvarint(in)
		d.scratch = append(d.scratch[:0], make([]byte, size)...)
		_, keyErr := io.ReadFull(in, d.scratch)
		if err = cmp.Or(err, sizeErr, keyErr); err != nil || !see(database.ID(db), d.scratch) {
			return false, err
		}
	}
}
