package activity

import "hash/crc32"

// MaxKeyName is how much of a key's name is kept.
const MaxKeyName = 1024

// Cut describes the whole of a name that is longer than MaxKeyName, so that two
// with one beginning stay apart, and one is known again on another node. It is zero for any other.
type Cut struct {
	Length int
	CRC32  uint32
}

// CutName returns what is kept of a name.
func CutName(name []byte) ([]byte, Cut) {
	if len(name) <= MaxKeyName {
		return name, Cut{}
	}
	return name[:MaxKeyName], Cut{len(name), crc32.ChecksumIEEE(name)}
}
