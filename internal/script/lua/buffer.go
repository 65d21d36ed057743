package lua

// keptBuffer bounds the bytes of a buffer that is kept for the next string.
const keptBuffer = 16 << 10

// Buffer builds a string within the memory limit. Buffers end in the reverse order of their starts.
type Buffer struct {
	// Bytes may be appended to, as far as Grow has made room.
	Bytes []byte
	state *State
}

// NewBuffer returns an empty buffer. Its Value ends it, and so does an error.
func (s *State) NewBuffer() *Buffer {
	if s.building == len(s.buffers) {
		s.buffers = append(s.buffers, &Buffer{state: s})
	}
	b := s.buffers[s.building]
	s.building++
	b.Bytes = b.Bytes[:0]
	return b
}

// Grow makes room for more bytes.
func (b *Buffer) Grow(more int) {
	if more > cap(b.Bytes)-len(b.Bytes) {
		b.enlarge(more)
	}
}

func (b *Buffer) enlarge(more int) {
	s, need := b.state, len(b.Bytes)+more
	size := max(need, min(2*need+64, need+s.limit/16))
	s.charge(size - cap(b.Bytes))
	b.Bytes = append(make([]byte, 0, size), b.Bytes...)
	s.Work(1)
}

// Add appends p.
func (b *Buffer) Add(p []byte) {
	b.Grow(len(p))
	b.Bytes = append(b.Bytes, p...)
}

// AddString appends text.
func (b *Buffer) AddString(text string) {
	b.Grow(len(text))
	b.Bytes = append(b.Bytes, text...)
}

// AddByte appends c.
func (b *Buffer) AddByte(c byte) {
	b.Grow(1)
	b.Bytes = append(b.Bytes, c)
}

// add appends a string or a number, and says whether v is one.
func (b *Buffer) add(v Value) bool {
	switch {
	case v.IsString():
		b.Add(b.state.Bytes(v))
	case v.IsNumber():
		b.Grow(MaxNumberSize)
		b.Bytes = AppendNumber(b.Bytes, v.Float())
	default:
		return false
	}
	return true
}

// Value ends the buffer, and returns its string.
func (b *Buffer) Value() Value {
	s, built := b.state, b.Bytes
	if s.building--; cap(built) > keptBuffer {
		s.used -= cap(built)
		b.Bytes = nil
	}
	return s.String(built)
}

// abandonBuffers ends all buffers but the first few, after an error.
func (s *State) abandonBuffers(building int) {
	for _, b := range s.buffers[building:s.building] {
		s.used -= cap(b.Bytes)
		b.Bytes = nil
	}
	s.building = building
}

func (s *State) trimBuffers() {
	if len(s.buffers) > 2 {
		s.buffers = []*Buffer{s.buffers[0], s.buffers[1]}
	}
}
