package aof

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"

	"shoal/internal/persistence/disk"
)

// Each write of whole commands ends in the annotation "#crc32c:OFFSET SUM". OFFSET
// is where that line starts in its file, and SUM covers all the file before it,
// except for a snapshot at its start.
//
// The line follows its commands, so that other programs may cut the file at any
// command and append to it. What follows the last line is thus loaded unchecked.
// Shoal has acknowledged none of that, unless damage hides a line: OFFSET is there
// to recognise such a line by.
const (
	checksumPrefix = "#crc32c:"
	// maxChecksumLine has 19 digits of offset.
	maxChecksumLine = len(checksumPrefix) + 19 + len(" 01234567\r\n")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers a file up to offset.
type checksum struct {
	offset int64
	crc    uint32
}

func (c *checksum) add(p []byte) {
	c.offset, c.crc = c.offset+int64(len(p)), crc32.Update(c.crc, castagnoli, p)
}

func (c checksum) appendTo(dst []byte) []byte {
	var crc [4]byte
	binary.BigEndian.PutUint32(crc[:], c.crc)
	dst = append(strconv.AppendInt(append(dst, checksumPrefix...), c.offset, 10), ' ')
	return append(hex.AppendEncode(dst, crc[:]), '\r', '\n')
}

// isChecksum reports whether an annotation at offset is a checksum, or was one
// before a byte of it changed.
func isChecksum(line []byte, offset int64) bool {
	return bytes.HasPrefix(line, []byte(checksumPrefix)) || namesOffset(line, offset)
}

func namesOffset(line []byte, offset int64) bool {
	var digits [20]byte
	return len(line) > len(checksumPrefix) && bytes.HasPrefix(line[len(checksumPrefix):], append(strconv.AppendInt(digits[:0], offset, 10), ' '))
}

// mismatch reports damage between the end of the last sound checksum and to.
func mismatch(from, to int64) error {
	return errorAt(from, fmt.Errorf("the next %d bytes do not match their checksum", to-from))
}

// checkTail looks for a checksum among the bytes that seem to have none. One that
// is there has been swallowed by a damaged length, or has lost its end.
func checkTail(file disk.Source, from, to int64) error {
	buf := make([]byte, min(int64(readSize+maxChecksumLine), to-from))
	for at := from; at < to; at += readSize {
		block := buf[:min(int64(len(buf)), to-at)]
		if _, err := io.ReadFull(io.NewSectionReader(file, at, to-at), block); err != nil {
			return err
		}
		for i := 0; ; i++ {
			found := bytes.Index(block[i:], []byte(checksumPrefix))
			if found < 0 {
				break
			}
			i += found
			offset := at + int64(i)
			if namesOffset(block[i:], offset) && offset+int64(len(checksum{offset: offset}.appendTo(nil))) <= to {
				return mismatch(from, offset)
			}
		}
	}
	return nil
}
