package pack

import "encoding/binary"

// A stamp is an element that holds a time. It is an integer in one byte more than it
// needs, which no string is encoded as, so a run can have stamps wherever it likes.
const (
	// StampSize is the size of every stamp.
	StampSize = 8
	// MaxStamp is the latest time that a stamp holds.
	MaxStamp = 1<<stampBits - 1

	stampBits = 46
	stampTag  = wideIntTag + StampSize - 2
)

// AppendStamp appends the stamp of a time from 1 to MaxStamp.
func AppendStamp(run []byte, at int64) []byte {
	return binary.LittleEndian.AppendUint64(run, uint64(at)<<8|stampTag)
}

// Stamp returns the time of the stamp that a run starts with, or 0 if it starts with a string.
func Stamp(run []byte) int64 {
	if run[0] == stampTag {
		if at := binary.LittleEndian.Uint64(run) >> 8; at <= MaxStamp {
			return int64(at)
		}
	}
	return 0
}
