package hyperloglog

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
