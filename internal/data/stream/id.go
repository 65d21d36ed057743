package stream

import (
	"cmp"
	"math"
	"strconv"
)

// ID names an entry.
type ID struct{ Millis, Seq uint64 }

// MaxID is the last ID that there can be.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

// MaxIDLen is the length of MaxID as text.
const MaxIDLen = 41

// Compare orders IDs.
func (a ID) Compare(b ID) int {
	return cmp.Or(cmp.Compare(a.Millis, b.Millis), cmp.Compare(a.Seq, b.Seq))
}

// Less reports whether a comes before b.
func (a ID) Less(b ID) bool { return a.Millis < b.Millis || a.Millis == b.Millis && a.Seq < b.Seq }

// IsZero reports whether a is 0-0, which no entry has.
func (a ID) IsZero() bool { return a == ID{} }

// Next returns the ID after a. After MaxID comes zero.
func (a ID) Next() ID {
	if a.Seq++; a.Seq == 0 {
		a.Millis++
	}
	return a
}

// Previous is the inverse of Next.
func (a ID) Previous() ID {
	if a.Seq == 0 {
		a.Millis--
	}
	a.Seq--
	return a
}

// Append appends a as text.
func (a ID) Append(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, a.Millis, 10), '-'), a.Seq, 10)
}
