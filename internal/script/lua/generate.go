package lua

import (
	"math"
	"math/bits"
)

// constant returns the index of an expression that is one.
func (c *compiler) constant(e *expression) int {
	if e.kind == isString {
		return c.stringConstant(e.text)
	}
	return c.plainConstant(e.value)
}

// label records that the next instruction has e in a register, if that is a variable.
func (c *compiler) label(register int, e *expression) {
	switch e.kind {
	case isLocal, isUpvalue, isGlobal:
		c.labelAs(register, variableKind(e.kind-isLocal), e.text)
	case isIndex:
		if e.right.kind == isString {
			c.labelAs(register, fieldVariable, e.right.text)
		} else {
			c.labelAs(register, fieldVariable, "?")
		}
	default:
	}
}

func (c *compiler) labelAs(register int, kind variableKind, name string) {
	c.operands = append(c.operands, operand{int32(len(c.code)), uint8(register), kind, name})
}

// push puts e's first value in the next register, and returns that.
func (c *compiler) push(e *expression) int {
	register := c.reserve(1)
	c.store(e, register)
	return register
}

// inRegister is push, but leaves a local where it is.
func (c *compiler) inRegister(e *expression) int {
	if e.kind == isLocal {
		return e.index
	}
	return c.push(e)
}

// store puts e's first value in a register that has been reserved. If that is a
// local's, only the last instruction writes it.
func (c *compiler) store(e *expression, to int) {
	free := c.free
	if to == free-1 && to >= len(c.locals) {
		c.free = to
	}
	switch first := c.free; e.kind {
	case isPlain, isString:
		if e.kind == isPlain && !e.isNumber() {
			c.emit(opLiteral, to, 0, 0, int(e.value), e.line)
		} else {
			c.emit(opConstant, to, 0, 0, c.constant(e), e.line)
		}
	case isLocal:
		c.move(to, e.index, e.line)
	case isUpvalue:
		c.emit(opGetUp, to, e.index, 0, 0, e.line)
	case isGlobal:
		c.emit(opGetGlobal, to, 0, 0, c.stringConstant(e.text), e.line)
	case isFunction:
		c.emit(opClosure, to, 0, 0, e.index, e.line)
	case isIndex:
		c.storeIndex(e, to)
	case isUnary:
		operand := c.inRegister(e.left)
		c.label(operand, e.left)
		c.emit(e.op, to, operand, 0, 0, e.line)
	case isArithmetic:
		c.storeArithmetic(e, to)
	case isConcat:
		c.storeConcat(e, to)
	case isComparison:
		holds := c.branch(e, true, 0)
		c.emit(opLiteral, to, 0, 0, int(False), e.line)
		done := c.jump(opJump, 0, 0, 0, 0, e.line)
		c.land(holds)
		c.emit(opLiteral, to, 0, 0, int(True), e.line)
		c.land(done)
	case isAnd, isOr:
		c.pushChoice(e)
		c.move(to, first, e.line)
	case isTable:
		c.pushTable(e)
		c.move(to, first, e.line)
	default:
		c.pushValues(e, 1)
		c.move(to, first, e.line)
	}
	c.free = free
}

func (c *compiler) move(to, from int, line int32) {
	if to != from {
		c.emit(opMove, to, from, 0, 0, line)
	}
}

func (c *compiler) storeIndex(e *expression, to int) {
	table, key := c.inRegister(e.left), e.right
	op, register, x := opGet, 0, 0
	if n := key.value.Float(); key.kind == isString {
		op, x = opGetField, c.constant(key)
	} else if key.isNumber() && n >= 1 && n <= math.MaxInt32 && n == math.Trunc(n) {
		op, x = opGetIndex, int(n)
	} else {
		register = c.inRegister(key)
	}
	c.label(table, e.left)
	c.emit(op, to, table, register, x, e.line)
}

func (c *compiler) storeArithmetic(e *expression, to int) {
	left := c.inRegister(e.left)
	if e.right.isNumber() {
		c.label(left, e.left)
		c.emit(e.op-opAdd+opAddK, to, left, 0, c.constant(e.right), e.line)
		return
	}
	right := c.inRegister(e.right)
	c.label(left, e.left)
	c.label(right, e.right)
	c.emit(e.op, to, left, right, 0, e.line)
}

func (c *compiler) storeConcat(e *expression, to int) {
	first, rest := c.free, e
	for ; rest.kind == isConcat; rest = rest.right {
		c.push(rest.left)
	}
	last := c.push(rest)
	c.label(last, rest)
	for register, part := first, e; register < last; register, part = register+1, part.right {
		c.label(register, part.left)
	}
	c.emit(opConcat, to, first, last, 0, e.line)
}

func truth(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// pushChoice is push for "and" and "or".
func (c *compiler) pushChoice(e *expression) {
	left, otherwise := e.left, jumps(0)
	if e.kind == isOr && left.kind == isAnd { // the value of its condition is never the result
		left, otherwise = left.right, c.branch(left.left, false, 0)
	}
	register := c.push(left)
	done := c.jump(opTest, truth(e.kind == isOr), register, 0, 0, e.line)
	c.land(otherwise)
	c.store(e.right, register)
	c.land(done)
}

// branch adds to a list the jumps that are taken if e's truth is when. Otherwise the code goes on.
func (c *compiler) branch(e *expression, when bool, list jumps) jumps {
	free := c.free
	switch {
	case e.isConstant():
		if e.isTrue() == when {
			list = c.jump(opJump, 0, 0, 0, list, e.line)
		}
	case e.op == opNot:
		list = c.branch(e.left, !when, list)
	case e.kind == isAnd && !when, e.kind == isOr && when:
		list = c.branch(e.right, when, c.branch(e.left, when, list))
	case e.kind == isAnd, e.kind == isOr:
		decided := c.branch(e.left, !when, 0)
		list = c.branch(e.right, when, list)
		c.land(decided)
	case e.kind == isComparison:
		list = c.compare(e, when, list)
	default:
		list = c.jump(opTest, truth(when), c.inRegister(e), 0, list, e.line)
	}
	c.free = free
	return list
}

func (c *compiler) compare(e *expression, when bool, list jumps) jumps {
	op, withConstant, swapped := opEq, opEqK, false
	switch e.token {
	case tokenNe:
		when = !when
	case '<':
		op, withConstant = opLt, opLtK
	case tokenLe:
		op, withConstant = opLe, opLeK
	case '>':
		op, withConstant, swapped = opLt, opGtK, true
	case tokenGe:
		op, withConstant, swapped = opLe, opGeK, true
	default:
	}
	left := c.inRegister(e.left)
	if e.right.isNumber() || e.right.isConstant() && op == opEq {
		if index := c.constant(e.right); index <= math.MaxUint8 {
			return c.jump(withConstant, truth(when), left, index, list, e.line)
		}
	}
	right := c.inRegister(e.right)
	if swapped {
		left, right = right, left
	}
	return c.jump(op, truth(when), left, right, list, e.line)
}

// pushValues puts so many values of a call or of "..." in the next registers, or allResults.
func (c *compiler) pushValues(e *expression, want int) {
	first := c.free
	switch e.kind {
	case isEllipsis:
		c.emit(opVararg, first, 0, want+1, 0, e.line)
	case isMethodCall:
		self := c.inRegister(e.left)
		c.label(self, e.left)
		c.emit(opMethod, first, self, 0, c.stringConstant(e.text), int32(e.index))
		c.free = first
		c.reserve(2)
		count := c.pushList(e.right, first+1)
		c.labelAs(first, methodVariable, e.text)
		c.emit(opCall, first, count, want+1, 0, e.line)
	default:
		c.push(e.left)
		count := c.pushList(e.right, first+1)
		c.label(first, e.left)
		c.emit(opCall, first, count, want+1, 0, e.line)
	}
	c.free = first
	c.reserve(max(want, 0))
}

// pushList puts all values of a list in the next registers. It returns the count, as
// instructions take it, of the values from a register on.
func (c *compiler) pushList(list *expression, from int) int {
	for e := list; e != nil; e = e.next {
		if e.next == nil && e.open() {
			c.pushValues(e, allResults)
			return 0
		}
		c.push(e)
	}
	return c.free - from + 1
}

// pushExactly is pushList that adds nils, or drops values.
func (c *compiler) pushExactly(list *expression, want int) {
	end := c.free + want
	for e := list; e != nil; e = e.next {
		if e.next == nil && e.open() {
			c.pushValues(e, max(end-c.free, 0))
		} else {
			c.push(e)
		}
	}
	for c.free < end {
		c.emit(opLiteral, c.reserve(1), 0, 0, int(Nil), c.lastLine)
	}
	c.free = end
}

// listBatch is how many elements of a constructor wait in registers. A field with
// the same key loses to those that wait, so programs can tell.
const listBatch = 50

func (c *compiler) pushTable(e *expression) {
	table, at := c.reserve(1), len(c.code)
	c.emit(opNewTable, table, 0, 0, 0, e.line)
	elements, fields, stored := 0, 0, 0
	flush := func(count int) {
		c.emit(opSetList, table, count, 0, stored, e.line)
		c.free, stored = table+1, elements
	}
	for item := e.right; item != nil; item = item.next {
		switch free := c.free; {
		case item.kind == isField:
			fields++
			c.assign(c.keyed(table, item.left, nil), c.inRegister(item.right), item.line)
			c.free = free
		case item.next == nil && item.open():
			c.pushValues(item, allResults)
			flush(0)
		default:
			c.push(item)
			if elements++; elements-stored == listBatch {
				flush(listBatch + 1)
			}
		}
	}
	if elements > stored {
		flush(elements - stored + 1)
	}
	// Lua keeps only four bits of the size, which shows in the length of a table with holes.
	shift := max(bits.Len(uint(elements))-4, 0)
	c.code[at] = newInstruction(opNewTable, table, bits.Len(uint(nodesFor(fields))), 0, (elements+1<<shift-1)>>shift<<shift)
}

// target is a place to assign to, whose table and key have been worked out.
type target struct {
	op      opcode
	b, c, x int
	table   *expression
}

// target prepares an assignment to e, among those to a list of variables.
func (c *compiler) target(e, all *expression) target {
	switch e.kind {
	case isLocal:
		return target{op: opMove, b: e.index}
	case isUpvalue:
		return target{op: opSetUp, b: e.index}
	case isGlobal:
		return target{op: opSetGlobal, x: c.stringConstant(e.text)}
	default:
		t := c.keyed(c.lasting(e.left, all), e.right, all)
		t.table = e.left
		return t
	}
}

func (c *compiler) keyed(table int, key, all *expression) target {
	if key.kind == isString {
		return target{op: opSetField, b: table, x: c.constant(key)}
	}
	return target{op: opSet, b: table, c: c.lasting(key, all)}
}

// lasting is inRegister, but copies a local that is among the variables to be assigned.
func (c *compiler) lasting(e, all *expression) int {
	for ; all != nil; all = all.next {
		if all.kind == isLocal && e.kind == isLocal && all.index == e.index {
			return c.push(e)
		}
	}
	return c.inRegister(e)
}

func (c *compiler) assign(t target, from int, line int32) {
	if t.op == opMove {
		c.move(t.b, from, line)
		return
	}
	if t.table != nil {
		c.label(t.b, t.table)
	}
	c.emit(t.op, from, t.b, t.c, t.x, line)
}
