package tier

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const (
	checksumSize = 4
	// Overhead is what a record takes besides its value.
	Overhead = checksumSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum starts from the place, so that a sound record from elsewhere fails too.
func checksum(r Ref, value []byte) uint32 {
	const spread = 0x9E3779B1
	return crc32.Update(r.Segment*spread+r.Offset, castagnoli, value)
}

// valueIn returns the value at a place, given the segment's bytes from an offset on.
func valueIn(bytes []byte, from int64, r Ref, path string) ([]byte, error) {
	if r.end()-from > int64(len(bytes)) {
		return nil, fmt.Errorf("%s is damaged: it ends before offset %d", path, r.end())
	}
	record := bytes[int64(r.Offset)-from : r.end()-from]
	if binary.LittleEndian.Uint32(record) != checksum(r, record[checksumSize:]) {
		return nil, fmt.Errorf("%s is damaged: the checksum at offset %d does not match", path, r.Offset)
	}
	return record[checksumSize:len(record):len(record)], nil
}
