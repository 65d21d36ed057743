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

// Eight registers take six bytes in a sketch. Unpacked, they are the bytes of one word, and are worked on together.
const wordSize = 8 * registerBits / 8

// word unpacks the eight registers from an index on, which is a multiple of 8.
func (s Sketch) word(index int) uint64 {
	w := binary.LittleEndian.Uint64(s[headerSize+index/8*wordSize-2:]) >> 16
	w = w&0xffffff | w>>24<<32
	w = w&0x00000fff00000fff | w&0x00fff00000fff000<<4
	return w&0x003f003f003f003f | w&0x0fc00fc00fc00fc0<<2
}

func (s Sketch) setWord(index int, w uint64) {
	w = w&0x003f003f003f003f | w>>2&0x0fc00fc00fc00fc0
	w = w&0x00000fff00000fff | w>>4&0x00fff00000fff000
	w = w&0xffffff | w>>32<<24
	packed := s[headerSize+index/8*wordSize:][:wordSize]
	binary.LittleEndian.PutUint32(packed, uint32(w))
	binary.LittleEndian.PutUint16(packed[4:], uint16(w>>32))
}

// maxOfEach compares two words register by register.
func maxOfEach(a, b uint64) uint64 {
	const tops = 0x8080808080808080
	fromA := ((a | tops) - b) & tops >> 7 * 0xff
	return a&fromA | b&^fromA
}
