package hyperloglog

import "encoding/binary"

// A dense sketch packs its registers into six bits each, low bits first.
const (
	registerBits = 6
	registerMask = 1<<registerBits - 1
	denseSize    = headerSize + registerCount*registerBits/8
)

func (s Sketch) register(index int) uint8 {
	at, shift := headerSize+index*registerBits/8, index*registerBits%8
	rank := s[at] >> shift
	if shift+registerBits > 8 {
		rank |= s[at+1] << (8 - shift)
	}
	return rank & registerMask
}

func (s Sketch) setRegister(index int, rank uint8) {
	at, shift := headerSize+index*registerBits/8, index*registerBits%8
	s[at] = s[at]&^(registerMask<<shift) | rank<<shift
	if shift+registerBits > 8 {
		s[at+1] = s[at+1]&^(registerMask>>(8-shift)) | rank>>(8-shift)
	}
}

// Eight registers take six bytes, and are worked on together as the low bits of a word.
const (
	wordRegisters = 8
	wordSize      = wordRegisters * registerBits / 8
)

// word returns the eight registers from an index on, which is a multiple of 8.
func (s Sketch) word(index int) uint64 {
	return binary.LittleEndian.Uint64(s[headerSize+index/wordRegisters*wordSize-2:]) >> 16
}

// maxOfEach compares two words register by register. The bits above those are a's in the result.
func maxOfEach(a, b uint64) uint64 {
	const tops = 0x820820820820 // the highest bit of each register
	// With these set in a and cleared in b, no register borrows from the next, and a's stays set if its other bits are no less.
	restNoLess := (a | tops) - b&^tops
	less := (b&^a | ^(a^b)&^restNoLess) & tops
	return a ^ (a^b)&(less<<1-less>>(registerBits-1))
}

// raiseAll makes each register of a dense sketch at least that of another. It takes four words at a time, which fill 24 bytes.
func (s Sketch) raiseAll(other Sketch) {
	le, own, others := binary.LittleEndian, (*[denseSize]byte)(s), (*[denseSize]byte)(other)
	for at := headerSize; at <= denseSize-4*wordSize; at += 4 * wordSize {
		a, b := own[at:at+4*wordSize], others[at:at+4*wordSize]
		w0 := maxOfEach(le.Uint64(a), le.Uint64(b))
		w1 := maxOfEach(le.Uint64(a[6:]), le.Uint64(b[6:]))
		w2 := maxOfEach(le.Uint64(a[12:]), le.Uint64(b[12:]))
		w3 := maxOfEach(le.Uint64(a[16:])>>16, le.Uint64(b[16:])>>16)
		le.PutUint64(a, w0)
		le.PutUint64(a[6:], w1)
		le.PutUint64(a[12:], w2)
		le.PutUint64(a[16:], w2>>32&0xffff|w3<<16)
	}
}
