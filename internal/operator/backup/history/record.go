package history

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/persistence/disk"
)

// A head or a segment starts with magic, which ends in the format's version. Then
// come records: a kind, the body's length in 8 bytes, the body, and a CRC-32C. That
// goes on from the sum of the record before, so a file from elsewhere does not fit.
const (
	formatName = "shoal-history "
	version    = 1
	magic      = formatName + "1\n"
	headerSize = 1 + 8
)

type kind byte

const (
	kindHead     kind = 'H' // JSON
	kindChanges  kind = 'C' // one zstd frame of changes
	kindSnapshot kind = 'S' // JSON
	kindShared   kind = 'U' // JSON
	kindSpan     kind = 'W' // two times
)

// ErrNewer is for files that a later release has written.
var ErrNewer = errors.New("use a newer one")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func segmentName(number int) string { return fmt.Sprintf("changes-%06d", number) }

func segmentPath(chain string, number int) string { return filepath.Join(chain, segmentName(number)) }

func appendRecord(dst []byte, sum *uint32, k kind, body []byte) []byte {
	start := len(dst)
	dst = append(binary.BigEndian.AppendUint64(append(dst, byte(k)), uint64(len(body))), body...)
	*sum = crc32.Update(*sum, castagnoli, dst[start:])
	return binary.BigEndian.AppendUint32(dst, *sum)
}

// readRecords shows visit the records in a file's first size bytes, or in all if
// that is negative. A body lasts only for the call.
func readRecords(fsys disk.FS, path string, size int64, sum *uint32, visit func(kind, []byte) error) error {
	file, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return missingError(path)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	if size < 0 {
		size = file.Size()
	}
	present := min(size, file.Size())
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, present), 64<<10)
	if err := checkMagic(in, path); err != nil {
		return err
	}
	var record []byte
	for offset := int64(len(magic)); offset < size; offset += int64(len(record)) {
		header, err := in.Peek(headerSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		room := present - offset - headerSize - crc32.Size
		if room < 0 || binary.BigEndian.Uint64(header[1:]) > uint64(room) {
			return fmt.Errorf("%s is cut short or damaged at byte %d", path, offset)
		}
		end := headerSize + int(binary.BigEndian.Uint64(header[1:]))
		record = slices.Grow(record[:0], end+crc32.Size)[:end+crc32.Size]
		if _, err := io.ReadFull(in, record); err != nil {
			return fmt.Errorf("cannot read %s: %w", path, err)
		}
		if *sum = crc32.Update(*sum, castagnoli, record[:end]); *sum != binary.BigEndian.Uint32(record[end:]) {
			return fmt.Errorf("%s is damaged at byte %d, or does not follow the file before it", path, offset)
		}
		if err := visit(kind(record[0]), record[headerSize:end]); err != nil {
			return err
		}
	}
	return nil
}

type missingError string

func (e missingError) Error() string { return string(e) + " is missing" }

func checkMagic(in *bufio.Reader, path string) error {
	line, _ := in.ReadSlice('\n') // Without a line's end it is not magic.
	if string(line) == magic {
		return nil
	}
	number, ours := strings.CutPrefix(string(line), formatName)
	if n, err := strconv.Atoi(strings.TrimSuffix(number, "\n")); ours && err == nil && n > version {
		return fmt.Errorf("%s has version %d, and this Shoal reads version %d; %w", path, n, version, ErrNewer)
	}
	return fmt.Errorf("%s is damaged at its start", path)
}
