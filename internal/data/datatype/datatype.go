// Package datatype owns the descriptor that each data type fills in, and what its
// functions work with: a reader of RDB, a writer of commands and a digest.
package datatype

import (
	"crypto/sha1" //nolint:gosec // Valkey's digest is made of SHA-1, and guards nothing
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"iter"

	"shoal/internal/data/value"
	"shoal/internal/wire/rdbwire"
)

// Descriptor is all that the code outside a type's package and its commands knows
// of the type. A value's size and its copy need no entry: a small value is its
// bytes, and a large one is a value.Object.
type Descriptor struct {
	// Name is what TYPE gives, and Encoding what OBJECT ENCODING does.
	Name     string
	Encoding func(v value.Value) string
	// Len counts the elements, or the bytes of a string.
	Len func(v value.Value) int
	// Elements yields what SORT sorts. It is nil for a type that SORT refuses.
	Elements func(v value.Value) iter.Seq[[]byte]

	// Codes lists every RDB encoding that Read understands.
	Codes []Code
	// Module is the name, of nine letters, of a type whose code is CodeModule.
	Module string
	// Read reads a value, and reports a fault with in.Fail. The value's Bytes
	// need only last until in is next used. Its Object, if any, is freed after a
	// fault. For a collection that is no key because it is empty, Read returns
	// a Value with only its Type.
	Read func(in *Reader, encoding Code) value.Value
	// Code returns the encoding, of RDB version 11, that Write produces.
	Code  func(v value.Value) Code
	Write func(out *rdbwire.Encoder, v value.Value)

	// Extension is set for a type whose values can be value.Extended, and Expiry if
	// their elements can then expire.
	Extension *Extension
	Expiry    *Expiry

	// Image is set for a type that Write and Read would lay out anew, in a way that commands can tell.
	Image *Image

	// Rebuild writes the commands that build v, without its expiry, in a missing key.
	Rebuild func(out *Commands, key []byte, v value.Value)

	// Number is Redis's own for the type, which enters the digest.
	Number uint32
	// Digest adds the value as Valkey's DEBUG DIGEST does.
	Digest func(d *Digest, v value.Value)
}

// Image writes an Object as it is laid out, for this process alone to read back, as it does a value on disk.
type Image struct {
	Write func(out *rdbwire.Encoder, v value.Value)
	// Read is as the descriptor's.
	Read func(in *Reader) value.Value
}

// Always returns an Encoding or a Code that is the same for every value.
func Always[T any](answer T) func(value.Value) T { return BySize(answer, answer) }

// BySize returns an Encoding or a Code that tells an Object from a small value.
func BySize[T any](small, large T) func(value.Value) T {
	return func(v value.Value) T {
		if v.Object != nil {
			return large
		}
		return small
	}
}

// Digest sums up data as Valkey's DEBUG DIGEST does, whatever its encoding and
// order. Of an expiry it tells only that there is one. The zero Digest stands
// for no data.
type Digest [sha1.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Xor adds p such that order does not matter.
func (d *Digest) Xor(p []byte) {
	sum := sha1.Sum(p) //nolint:gosec // see the import
	subtle.XORBytes(d[:], d[:], sum[:])
}

// Mix adds p such that order matters.
func (d *Digest) Mix(p []byte) {
	d.Xor(p)
	*d = sha1.Sum(d[:]) //nolint:gosec // see the import
}

// MixNumber is Mix for a number.
func (d *Digest) MixNumber(n uint32) {
	var b [4]byte
	d.Mix(binary.BigEndian.AppendUint32(b[:0], n))
}
