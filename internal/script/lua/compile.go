package lua

import (
	"fmt"
	"slices"
	"sync"
)

const (
	// MaxSource bounds the bytes of a chunk.
	MaxSource    = 4 << 20
	maxSyntax    = 1000   // blocks and expressions inside one another
	maxChain     = 20_000 // operators, calls and fields in a row
	maxLocals    = 200
	maxUpvalues  = 60
	maxRegisters = 249
	// maxLookups bounds the compiler's time: for each name it goes through the locals in scope.
	maxLookups = 1 << 30

	// keptSource bounds the source whose compiler is used again.
	keptSource = 64 << 10
)

// compiler reads the source once. It writes the code of each statement as it comes,
// and builds trees only of the expressions in one.
type compiler struct {
	lexer
	*function
	depth, lookups int
	// work is told of each statement and expression.
	work func()

	// The rest is memory that later statements and functions use again.
	nodes     []*expression
	nodesUsed int
	idle      []*function
}

// function is one that is being compiled.
type function struct {
	Chunk
	outer     *function
	firstLine int32 // 0 for the main one
	// locals are in the registers of their indexes. Temporary values follow, up to free.
	locals []local
	free   int
	loop   *loop
	// usesArg and usesEllipsis say how the function reads its extra arguments.
	usesArg, usesEllipsis bool

	strings map[string]int
	plain   map[Value]int
}

type local struct {
	name     string
	captured bool
}

// loop is the innermost one.
type loop struct {
	locals int // outside it
	breaks jumps
}

var compilers = sync.Pool{New: func() any { return new(compiler) }}

// Compile translates source. A name that starts with = or @ stands in errors as it is.
func Compile(source, name string) (*Chunk, error) { return compile(source, name, func() {}) }

func compile(source, name string, work func()) (chunk *Chunk, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("%s: source is longer than %d bytes", shortName(name, syntaxNameSize), MaxSource)
	}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case syntaxError:
			err = p
		default:
			panic(p)
		}
	}()
	c := compilers.Get().(*compiler)
	c.lexer, c.work, c.lookups = lexer{source: source, name: name, line: 1}, work, 0
	c.openFunction(0)
	c.vararg = true
	c.advance()
	c.statements()
	if c.token != tokenEOF {
		c.expect(tokenEOF)
	}
	chunk = c.closeFunction()
	chunk.size += len(source) // its names are parts of that
	if c.work = nil; len(source) <= keptSource {
		compilers.Put(c)
	}
	return chunk, nil
}

func (c *compiler) openFunction(line int32) {
	if len(c.idle) == 0 {
		c.idle = append(c.idle, &function{strings: map[string]int{}, plain: map[Value]int{}})
	}
	last := len(c.idle) - 1
	f := c.idle[last]
	c.idle, f.outer, f.firstLine, c.function = c.idle[:last], c.function, line, f
}

// What the parts of a loaded Chunk take, in bytes.
const chunkSize, instructionSize, literalSize, operandSize = 512, 12, 40, 32

func (c *compiler) closeFunction() *Chunk {
	c.emit(opReturn, 0, 1, 0, 0, c.lastLine)
	f := c.function
	chunk := &Chunk{
		code: slices.Clone(f.code), lines: slices.Clone(f.lines), operands: slices.Clone(f.operands),
		literals: slices.Clone(f.literals), chunks: f.chunks, captures: f.captures, source: c.name,
		parameters: f.parameters, registers: f.registers, vararg: f.vararg, argTable: f.usesArg && !f.usesEllipsis,
		size: chunkSize + len(f.code)*instructionSize + len(f.literals)*literalSize + (len(f.operands)+len(f.captures))*operandSize,
	}
	c.function, c.idle = f.outer, append(c.idle, f)
	*f = function{
		Chunk:  Chunk{code: f.code[:0], lines: f.lines[:0], operands: f.operands[:0], literals: f.literals[:0]},
		locals: f.locals[:0], strings: emptied(f.strings), plain: emptied(f.plain),
	}
	return chunk
}

// emptied does not keep a large map, which each small function would have to clear.
func emptied[K comparable](m map[K]int) map[K]int {
	if len(m) > 128 {
		return map[K]int{}
	}
	clear(m)
	return m
}

func (c *compiler) descend() {
	if c.depth++; c.depth > maxSyntax {
		c.refuse("chunk has too many syntax levels")
	}
	c.work()
}

func (c *compiler) tooMany(f *function, limit int, what string) {
	if f.outer == nil {
		c.refuse(fmt.Sprintf("main function has more than %d %s", limit, what))
	}
	c.refuse(fmt.Sprintf("function at line %d has more than %d %s", f.firstLine, limit, what))
}

// declare reads the name of a local, which comes into scope later with those before it.
func (c *compiler) declare(names []string) []string {
	if names = append(names, c.identifier()); len(c.locals)+len(names) > maxLocals {
		c.tooMany(c.function, maxLocals, "local variables")
	}
	return names
}

// activate names the next registers.
func (c *compiler) activate(names ...string) {
	if len(c.locals)+len(names) > maxLocals {
		c.tooMany(c.function, maxLocals, "local variables")
	}
	for _, name := range names {
		c.locals = append(c.locals, local{name: name})
	}
	c.free = len(c.locals)
	c.registers = max(c.registers, c.free)
}

// resolve finds a name as a function sees it.
func (c *compiler) resolve(f *function, name string) (kind expressionKind, index int) {
	if f == nil {
		return isGlobal, 0
	}
	if c.lookups += 1 + len(f.locals) + len(f.captures); c.lookups > maxLookups {
		c.fail("function or expression too complex")
	}
	for i := len(f.locals) - 1; i >= 0; i-- {
		if f.locals[i].name == name {
			f.locals[i].captured = f.locals[i].captured || f != c.function
			f.usesArg = f.usesArg || f.vararg && f.outer != nil && i == f.parameters
			return isLocal, i
		}
	}
	// While a function is open, a name means one thing outside it.
	for i := range f.captures {
		if f.captures[i].name == name {
			return isUpvalue, i
		}
	}
	if kind, index = c.resolve(f.outer, name); kind == isGlobal {
		return isGlobal, 0
	}
	if len(f.captures) == maxUpvalues {
		c.tooMany(f, maxUpvalues, "upvalues")
	}
	f.captures = append(f.captures, capture{name, index, kind == isLocal})
	return isUpvalue, len(f.captures) - 1
}

// reserve takes the next registers, and returns the first.
func (c *compiler) reserve(n int) int {
	if c.free += n; c.free > maxRegisters {
		c.fail("function or expression too complex")
	}
	c.registers = max(c.registers, c.free)
	return c.free - n
}

func (f *function) emit(op opcode, a, b, c, x int, line int32) {
	f.code = append(f.code, newInstruction(op, a, b, c, x))
	f.lines = append(f.lines, line)
}

// jumps is a list of jumps that wait for their target. It is the address after the
// last, whose own target holds the rest, or 0.
type jumps int

// jump emits an instruction that joins a list.
func (f *function) jump(op opcode, a, b, c int, list jumps, line int32) jumps {
	f.emit(op, a, b, c, int(list), line)
	return jumps(len(f.code))
}

// land has the jumps go to the next instruction.
func (f *function) land(list jumps) {
	for list != 0 {
		i := &f.code[list-1]
		list, *i = jumps(i.x()), i.withX(len(f.code))
	}
}

func (f *function) stringConstant(text string) int {
	i, ok := f.strings[text]
	if !ok {
		i, f.strings[text] = len(f.literals), len(f.literals)
		f.literals = append(f.literals, literal{nameOf(0, hashOf([]byte(text))), text})
	}
	return i
}

// plainConstant takes 0 and -0 for one constant, as Lua does.
func (f *function) plainConstant(v Value) int {
	key := v
	if v.Float() == 0 {
		key = Int(0)
	}
	i, ok := f.plain[key]
	if !ok {
		i, f.plain[key] = len(f.literals), len(f.literals)
		f.literals = append(f.literals, literal{value: v})
	}
	return i
}
