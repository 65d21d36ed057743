package zset

import (
	"encoding/binary"
	"math"
	"math/bits"

	"shoal/internal/data/pack"
)

// packedSet is a count, and then each member and its score in order. It has no bytes while it is new.
type packedSet struct{ pack.Draft }

const countSize = 2

// A score is an integer if it can be; so -0 becomes 0, as it does in Redis.
// Otherwise it is fractionMark and the double's bytes, highest first, without trailing zeros.
const (
	fractionMark = 'f'
	maxScoreSize = 10
)

func appendScore(run []byte, score float64) []byte {
	if n := int64(score); float64(n) == score && math.Abs(score) < 1<<63 {
		return pack.AppendInt(run, n)
	}
	word, text := math.Float64bits(score), [9]byte{fractionMark}
	binary.BigEndian.PutUint64(text[1:], word)
	return pack.Append(run, text[:len(text)-bits.TrailingZeros64(word)/8])
}

func scoreOf(e pack.Element) float64 {
	if n, ok := e.Int(); ok {
		return float64(n)
	}
	var word [8]byte
	var unused pack.Digits
	copy(word[:], e.Text(&unused)[1:])
	return math.Float64frombits(binary.BigEndian.Uint64(word[:]))
}

// recordAt returns the record at an offset, and the offset of the next.
func recordAt(run []byte, offset int) (member, score pack.Element, next int) {
	member = pack.First(run[offset:])
	score = pack.First(run[offset+len(member):])
	return member, score, offset + len(member) + len(score)
}

func skipRecords(run []byte, offset, n int) int {
	for range 2 * n {
		offset += pack.Skip(run[offset:])
	}
	return offset
}

func (p *packedSet) len() int {
	if len(p.Bytes) == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint16(p.Bytes))
}

func (p *packedSet) count(added int) { binary.LittleEndian.PutUint16(p.Bytes, uint16(p.len()+added)) }

func (p *packedSet) find(member []byte) Place {
	if len(p.Bytes) == 0 {
		return Place{}
	}
	offset, rank := pack.Find(p.Bytes[countSize:], member, 2)
	if offset < 0 {
		return Place{}
	}
	_, score, _ := recordAt(p.Bytes, countSize+offset)
	return Place{Found: true, Score: scoreOf(score), at: uint64(countSize + offset), rank: rank}
}

// passBelow counts the records from an offset on that come before a bound, and returns the offset after them.
func (p *packedSet) passBelow(b *Bound, offset int) (n, end int) {
	var digits pack.Digits
	for ; offset < len(p.Bytes); n++ {
		member, score, next := recordAt(p.Bytes, offset)
		if !b.follows(member.Text(&digits), scoreOf(score)) {
			break
		}
		offset = next
	}
	return n, offset
}

func (p *packedSet) put(old Place, member []byte, score float64) {
	offset := countSize
	switch {
	case old.Found:
		at := int(old.at)
		if p.Splice(at, skipRecords(p.Bytes, at, 1)-at, 0); score > old.Score {
			offset = at
		}
	case len(p.Bytes) == 0:
		_ = append(p.Splice(0, 0, countSize), 0, 0)
		fallthrough
	default:
		p.count(1)
	}
	var digits pack.Digits
	for offset < len(p.Bytes) {
		other, e, next := recordAt(p.Bytes, offset)
		if s := scoreOf(e); s > score || s == score && string(other.Text(&digits)) > string(member) {
			break
		}
		offset = next
	}
	var room [maxScoreSize]byte
	encoded := appendScore(room[:0], score)
	_ = append(pack.Append(p.Splice(offset, 0, pack.Size(member)+len(encoded)), member), encoded...)
}

func (p *packedSet) removeRange(start, n int) {
	from := skipRecords(p.Bytes, countSize, start)
	p.Splice(from, skipRecords(p.Bytes, from, n)-from, 0)
	p.count(-n)
}

func walkPacked(run []byte, start, n int, reversed bool, yield func([]byte, float64) bool) {
	var digits pack.Digits
	offset := skipRecords(run, countSize, start)
	var offsets []int
	if reversed {
		offsets = make([]int, 0, 128)
		for range n {
			offsets, offset = append(offsets, offset), skipRecords(run, offset, 1)
		}
	}
	for ; n > 0; n-- {
		if reversed {
			offset = offsets[n-1]
		}
		member, score, next := recordAt(run, offset)
		if !yield(member.Text(&digits), scoreOf(score)) {
			return
		}
		offset = next
	}
}
