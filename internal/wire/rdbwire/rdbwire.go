// Package rdbwire reads and writes what RDB files and DUMP payloads are made of:
// lengths, strings, numbers and the checksum. It knows nothing of keys or value
// types, and imports only resp, lzf and packed.
package rdbwire

import (
	"encoding/binary"
	"hash/crc64"
)

// The top two bits of a length's first byte say how to read it.
const (
	length14 = 0x40
	length32 = 0x80
	length64 = 0x81

	// These stand where a string's length would.
	stringInt8  = 0xC0
	stringInt16 = 0xC1
	stringInt32 = 0xC2
	stringLZF   = 0xC3
)

// jones[n][b] is the checksum of byte b followed by n zeros. For this polynomial, package
// crc64 would make these tables anew in each call, or go a byte at a time.
var jones = func() (tables [8]crc64.Table) {
	tables[0] = *crc64.MakeTable(0x95AC9329AC4BC9B5)
	for n := 1; n < len(tables); n++ {
		for b, sum := range &tables[n-1] {
			tables[n][b] = tables[0][byte(sum)] ^ sum>>8
		}
	}
	return tables
}()

// Checksum extends Redis's CRC-64, which unlike Go's inverts neither its start
// nor its result.
func Checksum(sum uint64, p []byte) uint64 {
	for t := &jones; len(p) >= 8; p = p[8:] {
		sum ^= binary.LittleEndian.Uint64(p)
		sum = t[7][byte(sum)] ^ t[6][byte(sum>>8)] ^ t[5][byte(sum>>16)] ^ t[4][byte(sum>>24)] ^
			t[3][byte(sum>>32)] ^ t[2][byte(sum>>40)] ^ t[1][byte(sum>>48)] ^ t[0][sum>>56]
	}
	for _, b := range p {
		sum = jones[0][byte(sum)^b] ^ sum>>8
	}
	return sum
}
