package bitmap

// Field is an integer inside a bitmap, top bit first. It has up to 64 bits if it is
// signed, and up to 63 if not.
type Field struct {
	Offset int64
	Width  int
	Signed bool
}

// Overflow says what becomes of a number that a field cannot hold.
type Overflow uint8

// The choices of BITFIELD's OVERFLOW.
const (
	Wrap Overflow = iota
	Saturate
	Fail
)

// Size returns how many bytes a bitmap needs to hold the field.
func (f Field) Size() int { return int((f.Offset + int64(f.Width) + 7) / 8) }

// Get reads the field. Bits past the end are clear.
func (f Field) Get(b []byte) int64 {
	var n int64
	for i := range int64(f.Width) {
		if n <<= 1; Get(b, f.Offset+i) {
			n |= 1
		}
	}
	return f.wrap(n)
}

// Set writes the field, which lies within b.
func (f Field) Set(b []byte, n int64) {
	for i := f.Width - 1; i >= 0; i, n = i-1, n>>1 {
		Set(b, f.Offset+int64(i), n&1 == 1)
	}
}

// Fit returns what the field holds after it is set to n, or false if that fails. As
// in Redis, a negative number is too large for an unsigned field.
func (f Field) Fit(n int64, overflow Overflow) (int64, bool) {
	low, high := f.limits()
	return f.settle(n, n < low && f.Signed, n > high || n < 0 && !f.Signed, overflow)
}

// Add returns what the field holds after step is added to its value n, or false if
// that fails.
func (f Field) Add(n, step int64, overflow Overflow) (int64, bool) {
	low, high := f.limits()
	// The room on either side of n always fits in 64 unsigned bits.
	under := step < 0 && uint64(-step) > uint64(n-low)
	over := step > 0 && uint64(step) > uint64(high-n)
	return f.settle(n+step, under, over, overflow)
}

func (f Field) settle(n int64, under, over bool, overflow Overflow) (int64, bool) {
	switch low, high := f.limits(); {
	case overflow == Saturate && under:
		return low, true
	case overflow == Saturate && over:
		return high, true
	default:
		return f.wrap(n), overflow != Fail || !under && !over
	}
}

func (f Field) limits() (low, high int64) {
	if f.Signed {
		return -1 << (f.Width - 1), 1<<(f.Width-1) - 1
	}
	return 0, 1<<f.Width - 1
}

// wrap keeps the bits of n that the field has room for.
func (f Field) wrap(n int64) int64 {
	spare := 64 - f.Width
	if f.Signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}
