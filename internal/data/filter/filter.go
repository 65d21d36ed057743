// Package filter has the Bloom and cuckoo filters. Each is a header and a series
// of tables, which it adds to as it fills.
//
// A filter's bytes follow from its options and the changes made to it, on any
// machine: replicas and logs rely on that. So the hashes and the sizes of the
// tables are part of the stored format, and a change to them needs a new Version.
package filter

import (
	"encoding/binary"
	"errors"
	"iter"

	"shoal/internal/data/value"
)

// Version numbers the format of headers and pages.
const Version = 1

// The limits that both kinds of filter share.
const (
	MaxCapacity  = 1 << 30
	MaxExpansion = 1 << 15
	// MaxBytes bounds the tables of one filter.
	MaxBytes = 4 << 30
)

// The refusals.
var (
	ErrOptions  = errors.New("a filter's options are out of range")
	ErrHeader   = errors.New("a filter's header is damaged or of an unknown version")
	ErrPages    = errors.New("the data is not whole pages of the filter")
	ErrTooLarge = errors.New("a filter cannot be larger than 4 GiB")
	// ErrRoom means that the filter is, or would grow, larger than an addition allowed.
	ErrRoom = errors.New("a filter cannot be larger than maxmemory")
	// ErrFull comes from a filter that was made not to grow, and ErrTables from one that can grow no more.
	ErrFull   = errors.New("the filter is full")
	ErrTables = errors.New("the filter has as many sub-filters as it may")
)

// Filter is what it takes to copy either kind: Open with the header, then Load each page.
type Filter interface {
	value.Compactable
	// Header returns the options and the counts.
	Header() []byte
	// Pages yields the pages that start at or after an offset and are not all zeros,
	// with their offsets. The tables lie end to end, and a page has at most PageSize bytes.
	Pages(from int) iter.Seq2[int, []byte]
	// Load overwrites one or more neighbouring pages.
	Load(offset int, pages []byte) error
	// Items counts the items that it holds.
	Items() int
	// Fits reports whether the tables take no more than room bytes once all their pages are in use.
	Fits(room int) bool
}

// Of returns the filter in a value of either type.
func Of(v value.Value) Filter {
	f, _ := v.Object.(Filter)
	return f
}

// A header is a mark, the version and seven numbers of eight bytes.
type fields [7]uint64

const (
	bloomMark  = "shoal-bf"
	cuckooMark = "shoal-cf"
	// maxField is where a count stops, so that one from a forged header cannot overflow.
	maxField = 1 << 62
)

func (f fields) header(mark string) []byte {
	header := append(append(make([]byte, 0, len(mark)+1+8*len(f)), mark...), Version)
	for _, n := range f {
		header = binary.LittleEndian.AppendUint64(header, n)
	}
	return header
}

func parseHeader(header []byte, mark string) (f fields, ok bool) {
	if len(header) != len(mark)+1+8*len(f) || string(header[:len(mark)]) != mark || header[len(mark)] != Version {
		return f, false
	}
	for i := range f {
		if f[i] = binary.LittleEndian.Uint64(header[len(mark)+1+8*i:]); f[i] > maxField {
			return f, false
		}
	}
	return f, true
}

// Open returns a filter of type t whose pages are all zeros.
func Open(heap *value.Heap, t value.Type, header []byte) (Filter, error) {
	mark, open := bloomMark, openBloom
	if t == value.Cuckoo {
		mark, open = cuckooMark, openCuckoo
	}
	if numbers, ok := parseHeader(header, mark); ok {
		if f := open(heap, numbers); f != nil {
			return f, nil
		}
	}
	return nil, ErrHeader
}

// FirstCursor goes with the header where a filter travels in chunks. Each later
// chunk goes with the offset of its end, counted from FirstCursor.
const FirstCursor = 1

// NextChunk appends to dst the next neighbouring pages after a cursor, up to limit
// bytes, which is at least PageSize. The cursor that it returns is 0 if there are none.
func NextChunk(dst []byte, f Filter, cursor, limit int) (chunk []byte, next int) {
	start := len(dst)
	for offset, page := range f.Pages(cursor - FirstCursor) {
		if next != 0 && (offset != next-FirstCursor || len(dst)-start+len(page) > limit) {
			break
		}
		dst, next = append(dst, page...), FirstCursor+offset+len(page)
	}
	return dst, next
}

// LoadChunk stores what NextChunk returned.
func LoadChunk(f Filter, cursor int, chunk []byte) error {
	if cursor < FirstCursor+len(chunk) {
		return ErrPages
	}
	return f.Load(cursor-FirstCursor-len(chunk), chunk)
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func within(n, low, high int) bool { return low <= n && n <= high }
