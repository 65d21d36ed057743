package lua

import "math"

// Value is any Lua value. It holds no pointer, so the Go collector neither scans
// stacks and tables nor slows writes to them. Unless it is nil, a boolean or a
// number, it has a meaning only in the State that made it, and only while that
// can reach it.
//
// A number is the complement of its bits, which makes the zero Value nil. The other
// values lie among the NaNs that arithmetic never gives: a tag in the top 16 bits,
// and an object's slot in the lowest 24. A name has its hash between the two.
type Value uint64

// The values that are no objects.
const (
	Nil Value = iota
	False
	True
	// Null is the only userdata: C's null pointer.
	Null
	// firstCursor and those above it are places in a table, which only a for loop holds.
	firstCursor
)

const (
	tagPlain = iota
	// A name is a string that is interned, as constants and the keys of tables are.
	tagName
	// A text is a string that nothing has had to hash. Most never need it.
	tagText
	tagTable
	tagFunction
	tagThread
	tagNumber = 7 // and all above

	tagShift = 48
	slotBits = 24
	slotMask = 1<<slotBits - 1
	signBit  = 1 << 63
)

// Type is a type of the language.
type Type uint8

// The types are in the order of typeNames.
const (
	TypeNil Type = iota
	TypeBoolean
	TypeUserdata
	TypeString
	TypeTable
	TypeFunction
	TypeThread
	TypeNumber
)

var typeNames = [...]string{"nil", "boolean", "userdata", "string", "table", "function", "thread", "number"}

func (t Type) String() string { return typeNames[t] }

// Type returns the value's type.
func (v Value) Type() Type {
	switch tag := v.tag(); {
	case tag >= tagNumber:
		return TypeNumber
	case tag >= tagText:
		return TypeString + Type(tag-tagText)
	case tag == tagName:
		return TypeString
	}
	return Type(v+1) / 2
}

func object(tag uint64, slot uint32) Value { return Value(tag<<tagShift | uint64(slot)) }

func (v Value) tag() uint64    { return uint64(v >> tagShift) }
func (v Value) slot() uint32   { return uint32(v & slotMask) }
func (v Value) hash() int      { return int(v>>slotBits) & slotMask }
func (v Value) isObject() bool { return v.tag()-tagName <= tagThread-tagName }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return v.tag() >= tagNumber }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.tag()-tagName <= tagText-tagName }

// Truthy reports whether v is neither nil nor false.
func (v Value) Truthy() bool { return v > False }

// Float returns a number, and NaN for any other value.
func (v Value) Float() float64 { return math.Float64frombits(^uint64(v)) }

// number is Number for a result of arithmetic, whose NaN is never another value.
func number(n float64) Value { return Value(^math.Float64bits(n)) }

// Number makes a value of n. Of a NaN it keeps only the sign.
func Number(n float64) Value {
	if v := number(n); v.IsNumber() {
		return v
	}
	return tagNumber<<tagShift | (1<<tagShift - 1)
}

// Int makes a number of n.
func Int(n int) Value { return number(float64(n)) }

// Bool makes a value of yes.
func Bool(yes bool) Value {
	if yes {
		return True
	}
	return False
}
