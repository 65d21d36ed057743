package stream

import "encoding/binary"

// A node's bytes are the count and the names of its first entry's fields, and then
// its entries. An entry is a byte of flags, its ID relative to the node's base, and a
// body as a string. The body has only values if the names are the node's, and
// otherwise a count, and names and values in turn. Numbers are varints, and a string
// follows its length.
const (
	deleted   = 1
	sameNames = 2
)

// Entry is a view of an entry, valid until the stream changes.
type Entry struct {
	ID     ID
	Fields int
	names  []byte // nil if they are in the body
	body   []byte
}

// NextField takes one of the entry's fields off the view.
func (e *Entry) NextField() (name, value []byte) {
	if e.names != nil {
		name, e.names = cutString(e.names)
	} else {
		name, e.body = cutString(e.body)
	}
	value, e.body = cutString(e.body)
	return name, value
}

func cutNumber(b []byte) (n uint64, rest []byte) {
	if b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	n, size := binary.Uvarint(b)
	return n, b[size:]
}

func cutString(b []byte) (s, rest []byte) {
	n, b := cutNumber(b)
	return b[:n], b[n:]
}

func appendString(dst, s []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func numberSize(n uint64) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

func stringSize(s []byte) int { return numberSize(uint64(len(s))) + len(s) }
