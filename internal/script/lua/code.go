package lua

import (
	"slices"
	"strings"
)

type opcode uint8

// In the comments, a, b and c are the registers of those numbers, and K is a constant.
const (
	opMove      opcode = iota // a = b
	opConstant                // a = K[x]
	opLiteral                 // a = Value(x)
	opGetUp                   // a = upvalue number b
	opSetUp                   // upvalue number b = a
	opGetGlobal               // a = the global K[x]
	opSetGlobal               // the global K[x] = a
	opGet                     // a = b[c]
	opGetField                // a = b[K[x]], which is a name
	opGetIndex                // a = b[x]
	opSet                     // b[c] = a
	opSetField                // b[K[x]] = a
	opMethod                  // a, a+1 = b[K[x]], b
	opNewTable                // a = a table for x elements, and 2^b/2 fields
	opSetList                 // a[x+1], ... = the count b of values after a

	opAdd // a = b + c
	opSub
	opMul
	opDiv
	opMod
	opPow
	opNeg  // a = -b
	opAddK // a = b + K[x], which is a number
	opSubK
	opMulK
	opDivK
	opModK
	opPowK
	opNot
	opLen
	opConcat // a = b .. ... .. c

	opJump // to x
	opLoop // back to x
	// These jump to x if the truth of their test is the number a.
	opTest // b
	opEq   // b == c
	opLt
	opLe
	opEqK // b == K[c]
	opLtK // K[c] is a number
	opLeK
	opGtK
	opGeK

	// A count is one more than the number of values, or 0 for all up to the top of the stack.
	opCall     // the count c of values from a = a(the count b of values after a)
	opTailCall // likewise, and a return follows
	opReturn   // the count b of values from a
	opVararg   // the count c of values from a = ...

	// A loop has three hidden registers from a, and then its variables.
	opForPrepare // checks the numbers, and jumps to x
	opForLoop    // steps, and jumps back to x unless that passes the limit
	opForCall    // calls the iterator for a count c of variables
	opForTest    // jumps back to x unless the first is nil

	opClosure // a = the inner function number x
	opClose   // the upvalues from a
)

// instruction is one word and not a struct, so that the machine has it in one register.
type instruction uint64

func newInstruction(op opcode, a, b, c, x int) instruction {
	return instruction(op) | instruction(a)<<8 | instruction(b)<<16 | instruction(c)<<24 | instruction(x)<<32
}

func (i instruction) op() opcode { return opcode(i) }
func (i instruction) a() uint8   { return uint8(i >> 8) }
func (i instruction) b() uint8   { return uint8(i >> 16) }
func (i instruction) c() uint8   { return uint8(i >> 24) }
func (i instruction) x() int     { return int(i >> 32) }

func (i instruction) withOp(op opcode) instruction { return i>>8<<8 | instruction(op) }
func (i instruction) withX(x int) instruction      { return i<<32>>32 | instruction(x)<<32 }

// window is the registers that an instruction can name. A stack always has so many
// above a frame's base, which saves checking bounds.
type window = [256]Value

// Chunk is a compiled function. It does not change, so any number of States may load it.
type Chunk struct {
	code       []instruction
	parameters int
	registers  int
	vararg     bool
	// argTable means that the function reads its extra arguments as the table arg.
	argTable bool

	literals []literal
	chunks   []*Chunk
	captures []capture
	source   string
	lines    []int32
	operands []operand // in the order of the code
	size     int       // in bytes, once loaded, without inner functions and strings
}

// literal is a constant. If its value has a name's tag and hash, it is a string.
type literal struct {
	value Value
	text  string
}

// capture says where a closure finds an upvalue when it is made.
type capture struct {
	name string
	// index is a register of the enclosing function if local is set, and else one of its upvalues.
	index int
	local bool
}

// operand says which variable an instruction finds in a register, for its errors.
type operand struct {
	pc       int32
	register uint8
	kind     variableKind
	name     string
}

type variableKind uint8

const (
	localVariable variableKind = iota
	upvalueVariable
	globalVariable
	fieldVariable
	methodVariable
)

var variableKinds = [...]string{"local", "upvalue", "global", "field", "method"}

// proto is a Chunk with one State's constants.
type proto struct {
	Chunk
	constants []Value
	inner     []*proto
	// collection is the last that has reached it.
	collection int
}

// Load makes a function of compiled source.
func (s *State) Load(chunk *Chunk) Value {
	s.charge(chunk.totalSize())
	p := s.link(chunk)
	v, fn := s.newClosure(0)
	fn.proto = p
	return v
}

func (c *Chunk) totalSize() int {
	size := c.size
	for _, inner := range c.chunks {
		size += inner.totalSize()
	}
	return size
}

func (s *State) link(chunk *Chunk) *proto {
	p := &proto{Chunk: *chunk, constants: make([]Value, len(chunk.literals)), inner: make([]*proto, len(chunk.chunks))}
	for i, l := range chunk.literals {
		if p.constants[i] = l.value; l.value.IsString() {
			p.constants[i] = s.hashedName([]byte(l.text), l.value.hash())
		}
	}
	for i, inner := range chunk.chunks {
		p.inner[i] = s.link(inner)
	}
	return p
}

func (f *frame) line() int { return int(f.proto.lines[max(f.pc-1, 0)]) }

// variable returns what the frame's present instruction has in a register, if that has a name.
func (f *frame) variable(register int) (operand, bool) {
	if f == nil || f.proto == nil {
		return operand{}, false
	}
	operands, pc := f.proto.operands, int32(f.pc-1)
	first, _ := slices.BinarySearchFunc(operands, pc, func(o operand, pc int32) int { return int(o.pc - pc) })
	for _, o := range operands[first:] {
		if o.pc != pc {
			break
		} else if int(o.register) == register {
			return o, true
		}
	}
	return operand{}, false
}

// The room that Lua has for a chunk's name in an error.
const runtimeNameSize, syntaxNameSize = 60, 80

// shortName spells a chunk's name, which is its source unless it starts with = or @.
func shortName(name string, room int) string {
	name, _, _ = strings.Cut(name, "\x00")
	if rest, ok := strings.CutPrefix(name, "="); ok {
		return rest[:min(len(rest), room-1)]
	}
	if rest, ok := strings.CutPrefix(name, "@"); ok {
		if room -= 8; len(rest) > room {
			return "..." + rest[len(rest)-room:]
		}
		return rest
	}
	line := name[:min(len(name), room-17)]
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	if len(line) < len(name) {
		line += "..."
	}
	return `[string "` + line + `"]`
}
