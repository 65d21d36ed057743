package filter

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"shoal/internal/data/value"
)

// The limits of a Bloom filter.
const (
	MinErrorRate   = 1e-20
	MaxErrorRate   = 0.25
	maxBloomTables = 1024
)

// BloomOptions are fixed when a Bloom filter is made.
type BloomOptions struct {
	// ErrorRate bounds the false positives of all the tables together.
	ErrorRate float64
	// Capacity is that of the first table.
	Capacity int
	// Expansion is how many times more each further table holds. With 0 there is no other.
	Expansion int
}

// Layer describes one table of a Bloom filter. Each hash has a strip of bits to
// itself, which makes the error rate exact even for a tiny table.
type Layer struct {
	Capacity, Items int
	ErrorRate       float64
	Hashes          int
	// Strip is in bits.
	Strip int
}

// Bytes is the size of the table.
func (l Layer) Bytes() int { return (l.Hashes*l.Strip + 7) / 8 }

// newLayer finds the shortest strips that keep to an error rate. It uses only
// operations that IEEE 754 rounds exactly, and none that a compiler may fuse:
// math.Log and math.Pow differ between processors.
func newLayer(capacity int, errorRate float64) Layer {
	_, exponent := math.Frexp(errorRate)
	hashes := 1 - exponent
	// One margin is for the luck of a small table, whose items may overlap less than on
	// average. The other is for the items that seemed to be there, and were not counted.
	items := capacity + 2*int(math.Sqrt(float64(capacity))) + int(float64(capacity)*errorRate)/2
	strip := 1 + sort.Search(2*items+1, func(i int) bool {
		filled := 1 - float64(power(1-1/float64(i+1), items))
		return power(filled, hashes) <= errorRate
	})
	return Layer{Capacity: capacity, ErrorRate: errorRate, Hashes: hashes, Strip: strip}
}

func power(x float64, n int) float64 {
	result := 1.0
	for ; n > 0; n, x = n/2, x*x {
		if n%2 == 1 {
			result *= x
		}
	}
	return result
}

// Bloom is a scalable Bloom filter. Only its last table takes new items.
type Bloom struct {
	tables
	options BloomOptions
	layers  []Layer
}

// NewBloom returns an empty filter.
func NewBloom(heap *value.Heap, o BloomOptions) (*Bloom, error) {
	rateIsValid := o.ErrorRate >= MinErrorRate && o.ErrorRate <= MaxErrorRate
	if !rateIsValid || !within(o.Capacity, 1, MaxCapacity) || !within(o.Expansion, 0, MaxExpansion) {
		return nil, ErrOptions
	}
	b := &Bloom{tables: tables{heap: heap, pageSize: PageSize}, options: o}
	if err := b.grow(MaxBytes); err != nil {
		return nil, err
	}
	return b, nil
}

// grow adds a table. The tables get 1/2, 1/6, 1/12, 1/20... of the error rate,
// which never add up to all of it.
func (b *Bloom) grow(room int) error {
	n, capacity, errorRate := len(b.layers), b.options.Capacity, b.options.ErrorRate
	switch {
	case n > 0 && b.options.Expansion == 0:
		return ErrFull
	case n == maxBloomTables:
		return ErrTables
	case n > 0:
		capacity = b.layers[n-1].Capacity * b.options.Expansion
	}
	if capacity > 8*MaxBytes {
		return ErrTooLarge
	}
	if b.options.Expansion != 0 {
		errorRate /= float64((n + 1) * (n + 2))
	}
	layer := newLayer(capacity, errorRate)
	if err := b.push(layer.Bytes(), room); err != nil {
		return err
	}
	b.layers = append(b.layers, layer)
	return nil
}

// Header is as Filter says.
func (b *Bloom) Header() []byte {
	o, n := b.options, len(b.layers)
	return fields{math.Float64bits(o.ErrorRate), uint64(o.Capacity), uint64(o.Expansion), uint64(n), uint64(b.layers[n-1].Items)}.header(bloomMark)
}

func openBloom(heap *value.Heap, f fields) Filter {
	count, lastItems := int(f[3]), int(f[4])
	b, err := NewBloom(heap, BloomOptions{ErrorRate: math.Float64frombits(f[0]), Capacity: int(f[1]), Expansion: int(f[2])})
	if err != nil {
		return nil
	}
	for err == nil && len(b.layers) < count {
		b.last().Items = b.last().Capacity
		err = b.grow(MaxBytes)
	}
	if len(b.layers) != count || lastItems > b.last().Capacity || f[5]|f[6] != 0 {
		b.Free()
		return nil
	}
	b.last().Items = lastItems
	return b
}

func (b *Bloom) last() *Layer { return &b.layers[len(b.layers)-1] }

// Clone is as value.Object says.
func (b *Bloom) Clone() value.Object { return &Bloom{b.clone(), b.options, slices.Clone(b.layers)} }

// Options returns what the filter was made with.
func (b *Bloom) Options() BloomOptions { return b.options }

// Layers describes the tables, oldest first. The result must not be changed.
func (b *Bloom) Layers() []Layer { return b.layers }

// Capacity is how many items fit before the filter must grow again.
func (b *Bloom) Capacity() (n int) {
	for i := range b.layers {
		n += b.layers[i].Capacity
	}
	return n
}

// Items counts the calls of Add that reported true.
func (b *Bloom) Items() int { return b.Capacity() - b.last().Capacity + b.last().Items }

// wideHash has 128 bits, since with 64 a billion items would collide more often than a low error rate allows.
type wideHash struct{ base, stride uint64 }

func wideHashOf(item []byte) wideHash {
	var second xxhash.Digest
	second.ResetWithSeed(1)
	_, _ = second.Write(item) // It never fails.
	return wideHash{xxhash.Sum64(item), second.Sum64() | 1}
}

// bit returns the place of an item's bit in one strip of one table.
func (b *Bloom) bit(h wideHash, layer, strip int) (offset int, mask byte) {
	width := b.layers[layer].Strip
	place, _ := bits.Mul64(mix(h.base+h.stride*uint64(layer<<8|strip)), uint64(width))
	n := strip*width + int(place)
	return n >> 3, 1 << (n & 7)
}

func (b *Bloom) has(h wideHash) bool {
layers:
	for i := len(b.layers) - 1; i >= 0; i-- {
		for strip := range b.layers[i].Hashes {
			if offset, mask := b.bit(h, i, strip); b.read(&b.list[i], offset, 1)[0]&mask == 0 {
				continue layers
			}
		}
		return true
	}
	return false
}

// Has reports whether an item may have been added.
func (b *Bloom) Has(item []byte) bool { return b.has(wideHashOf(item)) }

// Add reports whether the item was new. If not, or after an error, nothing has changed.
// It keeps the filter to room bytes.
func (b *Bloom) Add(item []byte, room int) (added bool, err error) {
	h := wideHashOf(item)
	if b.has(h) {
		return false, nil
	}
	if !b.Fits(room) {
		return false, ErrRoom
	}
	if b.last().Items == b.last().Capacity {
		if err := b.grow(room); err != nil {
			return false, err
		}
	}
	i := len(b.layers) - 1
	for strip := range b.layers[i].Hashes {
		offset, mask := b.bit(h, i, strip)
		b.edit(&b.list[i], offset, 1)[0] |= mask
	}
	b.layers[i].Items++
	return true, nil
}
