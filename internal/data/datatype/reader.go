package datatype

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/packed"
)

// A Code opens each record of RDB. It is an opcode, or the encoding of a key's value.
type Code byte

// CodeModule is the encoding that all types of modules share. The value starts with a ModuleID.
const CodeModule Code = 7

// Reader is what a type reads its RDB encodings from.
type Reader struct {
	*rdbwire.Decoder
	// Format is that of the file or the payload.
	Format Format
	// Heap is the place for the elements of an Object.
	Heap *value.Heap
	// Settings gives the sizes up to which collections are packed.
	Settings *config.Settings
	// ModuleVersion is from the ModuleID that has just been read, if any.
	ModuleVersion uint64
}

// Opener opens a listpack, a ziplist or an intset.
type Opener func(blob []byte) (packed.Sequence, error)

// Members yields the strings of a packed run, until a fault. If open is nil they
// follow a count instead, width of them for each. A string lasts until the next.
func (in *Reader) Members(open Opener, width int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if open == nil {
			for range in.Length() {
				for range width {
					if s := in.String(); in.Err() != nil || !yield(s) {
						return
					}
				}
			}
			return
		}
		elements, err := open(in.String())
		if err != nil {
			in.Fail(err)
			return
		}
		for s := range elements.Strings() {
			if in.Err() != nil || !yield(s) {
				return
			}
		}
	}
}

// ErrUnsupported marks sound data that Shoal cannot hold.
var ErrUnsupported = errors.New("not supported by Shoal")

// Unsupported returns an ErrUnsupported that names the data.
func Unsupported(format string, args ...any) error {
	return fmt.Errorf("%s is %w", fmt.Sprintf(format, args...), ErrUnsupported)
}

const moduleLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

// ModuleID is nine letters of six bits, and ten bits of version.
type ModuleID uint64

// NewModuleID packs a name and a version.
func NewModuleID(name string, version uint64) (id ModuleID) {
	for _, letter := range name {
		id = id<<6 | ModuleID(strings.IndexRune(moduleLetters, letter))
	}
	return id<<10 | ModuleID(version)
}

// Split is the inverse of NewModuleID.
func (id ModuleID) Split() (name string, version uint64) {
	var letters [9]byte
	for i := range letters {
		letters[i] = moduleLetters[id>>(58-6*i)&63]
	}
	return string(letters[:]), uint64(id % (1 << 10))
}
