// Package rdbwire reads and writes what RDB files and DUMP payloads are made of:
// lengths, strings, numbers and the checksum. It knows nothing of keys or value
// types, and imports only resp and lzf.
package rdbwire

import "hash/crc64"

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

var jones = crc64.MakeTable(0x95AC9329AC4BC9B5)

// Checksum extends Redis's CRC-64, which unlike Go's inverts neither its start
// nor its result.
func Checksum(sum uint64, p []byte) uint64 {
	return ^crc64.Update(^sum, jones, p)
}
