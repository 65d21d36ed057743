package packed

import (
	"encoding/binary"
	"errors"
)

// ErrZiplist reports a damaged ziplist.
var ErrZiplist = errors.New("invalid ziplist")

// A ziplist opens with its size and the offset of its last entry, in 32 bits
// each, and its count in 16. Each entry is the size of the one before it, an
// encoding byte and data.
const (
	ziplistHeader = 10
	zlLongPrior   = 0xFE

	zlString14 = 0x40
	zlString32 = 0x80
	zlInt16    = 0xC0
	zlInt32    = 0xD0
	zlInt64    = 0xE0
	zlInt24    = 0xF0
	zlZero     = 0xF1
	zlInt8     = 0xFE
)

// OpenZiplist checks a ziplist, which Redis wrote before 7.0, and returns its
// elements.
func OpenZiplist(blob []byte) (Sequence, error) {
	if len(blob) <= ziplistHeader || int(binary.LittleEndian.Uint32(blob)) != len(blob) || blob[len(blob)-1] != terminator {
		return Sequence{}, ErrZiplist
	}
	s := Sequence{rest: blob[ziplistHeader : len(blob)-1], decode: ziplistEntry}
	last := 0
	for rest := s.rest; len(rest) > 0; s.left++ {
		_, size := ziplistEntry(rest)
		if prior, _ := priorSize(rest); size == 0 || prior != last {
			return Sequence{}, ErrZiplist
		}
		rest, last = rest[size:], size
	}
	tail, count := int(binary.LittleEndian.Uint32(blob[4:])), int(binary.LittleEndian.Uint16(blob[8:]))
	if tail != len(blob)-1-last || count != uncounted && count != s.left {
		return Sequence{}, ErrZiplist
	}
	return s, nil
}

func priorSize(b []byte) (prior, width int) {
	switch {
	case b[0] < zlLongPrior:
		return int(b[0]), 1
	case b[0] == zlLongPrior && len(b) >= 5:
		return int(binary.LittleEndian.Uint32(b[1:])), 5
	}
	return 0, 0
}

func ziplistEntry(b []byte) (Element, int) {
	_, at := priorSize(b)
	if at == 0 || at == len(b) {
		return Element{}, 0
	}
	switch code := b[at]; {
	case code < zlString14:
		return stringAt(b, at+1, uint32(code))
	case code < zlString32 && len(b) >= at+2:
		return stringAt(b, at+2, uint32(binary.BigEndian.Uint16(b[at:])&0x3FFF))
	case code == zlString32 && len(b) >= at+5:
		return stringAt(b, at+5, binary.BigEndian.Uint32(b[at+1:]))
	case code == zlInt8:
		return integerAt(b, at+1, 1)
	case code == zlInt16:
		return integerAt(b, at+1, 2)
	case code == zlInt24:
		return integerAt(b, at+1, 3)
	case code == zlInt32:
		return integerAt(b, at+1, 4)
	case code == zlInt64:
		return integerAt(b, at+1, 8)
	case code >= zlZero && code < zlInt8:
		return Element{Int: int64(code - zlZero)}, at + 1
	}
	return Element{}, 0
}
