package vm

import lua "github.com/yuin/gopher-lua"

// instruction is a word of gopher-lua's code. From its highest bits down it has an
// opcode in 6, A in 8, C in 9 and B in 9. Bx is C and B together.
type instruction uint32

const (
	maxBx = 1<<18 - 1
	// constantBit marks an operand as a constant's index, not a register's.
	constantBit = 1 << 8
)

func encode(opcode, a, bx int) uint32 { return uint32(opcode<<26 | a<<18 | bx) }

func (i instruction) opcode() int { return int(i >> 26) }
func (i instruction) a() int      { return int(i>>18) & 0xff }
func (i instruction) bx() int     { return int(i) & maxBx }

// fieldInPlace reports whether the instruction replaces the table in a register
// with a field of it, and which constant names the field.
func (i instruction) fieldInPlace(register int) (constant int, ok bool) {
	b, c := i.bx()&0x1ff, i.bx()>>9
	return c &^ constantBit, i.opcode() == lua.OP_GETTABLEKS && i.a() == register && b == register && c&constantBit != 0
}
