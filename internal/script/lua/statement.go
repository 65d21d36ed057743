package lua

import "slices"

func (c *compiler) atBlockEnd() bool {
	return c.token == tokenEnd || c.token == tokenElse || c.token == tokenElseIf || c.token == tokenUntil || c.token == tokenEOF
}

func (c *compiler) statements() {
	c.descend()
	for last := false; !last && !c.atBlockEnd(); c.accept(';') {
		nodes := c.nodesUsed
		last = c.token == tokenReturn || c.token == tokenBreak
		c.statement()
		c.free, c.nodesUsed = len(c.locals), nodes
		c.work()
	}
	c.depth--
}

// block compiles statements in a scope that starts with some locals, whose values are in place.
func (c *compiler) block(names ...string) {
	outside := len(c.locals)
	c.activate(names...)
	c.statements()
	c.closeFrom(outside)
	c.endScope(outside)
}

// closeFrom closes the upvalues of the locals from one on, if there are any.
func (c *compiler) closeFrom(first int) {
	if slices.ContainsFunc(c.locals[first:], func(l local) bool { return l.captured }) {
		c.emit(opClose, first, 0, 0, 0, c.lastLine)
	}
}

func (c *compiler) endScope(locals int) { c.locals, c.free = c.locals[:locals], locals }

func (c *compiler) statement() {
	switch line := c.line; {
	case c.token == tokenIf:
		c.ifStatement(line)
	case c.accept(tokenWhile):
		c.inLoop(func() { c.whileLoop(line) })
	case c.accept(tokenRepeat):
		c.inLoop(func() { c.repeatLoop(line) })
	case c.accept(tokenFor):
		c.inLoop(func() { c.forLoop(line) })
	case c.accept(tokenDo):
		c.block()
		c.closing(tokenEnd, tokenDo, line)
	case c.accept(tokenFunction):
		c.functionStatement(line)
	case c.accept(tokenLocal):
		c.localStatement()
	case c.accept(tokenReturn):
		c.returnStatement()
	case c.accept(tokenBreak):
		if c.loop == nil {
			c.fail("no loop to break")
		}
		c.closeFrom(c.loop.locals)
		c.loop.breaks = c.jump(opJump, 0, 0, 0, c.loop.breaks, line)
	default:
		if e := c.suffixed(); e.open() {
			c.pushValues(e, 0)
		} else {
			c.assignment(e)
		}
	}
}

func (c *compiler) ifStatement(line int32) {
	var done jumps
	for more := true; more; more = c.token == tokenElseIf {
		c.advance()
		otherwise := c.branch(c.expression(), false, 0)
		c.expect(tokenThen)
		if c.block(); c.token == tokenElseIf || c.token == tokenElse {
			done = c.jump(opJump, 0, 0, 0, done, c.lastLine)
		}
		c.land(otherwise)
	}
	if c.accept(tokenElse) {
		c.block()
	}
	c.land(done)
	c.closing(tokenEnd, tokenIf, line)
}

func (c *compiler) inLoop(compile func()) {
	outer := c.loop
	c.loop = &loop{locals: len(c.locals)}
	compile()
	c.land(c.loop.breaks)
	c.endScope(c.loop.locals)
	c.loop = outer
}

func (c *compiler) whileLoop(line int32) {
	start := len(c.code)
	c.loop.breaks = c.branch(c.expression(), false, 0)
	c.expect(tokenDo)
	c.block()
	c.emit(opLoop, 0, 0, 0, start, c.lastLine)
	c.closing(tokenEnd, tokenWhile, line)
}

// repeatLoop keeps the body's locals in scope for the condition.
func (c *compiler) repeatLoop(line int32) {
	start := len(c.code)
	c.statements()
	c.closing(tokenUntil, tokenRepeat, line)
	done := c.branch(c.expression(), true, 0)
	c.closeFrom(c.loop.locals)
	c.emit(opLoop, 0, 0, 0, start, c.lastLine)
	c.land(done)
	c.closeFrom(c.loop.locals)
}

// hiddenLocals is the state of a for loop, under names that no source can spell.
var hiddenLocals = []string{"(for generator)", "(for state)", "(for control)"}

func (c *compiler) forLoop(line int32) {
	names := c.declare(nil)
	switch {
	case c.accept('='):
		c.numericLoop(names, line)
	case c.token == ',' || c.token == tokenIn:
		c.genericLoop(names)
	default:
		c.fail("'=' or 'in' expected")
	}
	c.closing(tokenEnd, tokenFor, line)
}

func (c *compiler) numericLoop(names []string, line int32) {
	state := c.push(c.expression())
	c.expect(',')
	if c.push(c.expression()); c.accept(',') {
		c.push(c.expression())
	} else {
		c.push(c.plainNode(Int(1)))
	}
	start := c.loopBody(opForPrepare, state, names)
	c.emit(opForLoop, state, 0, 0, start, line)
}

func (c *compiler) genericLoop(names []string) {
	for c.accept(',') {
		names = c.declare(names)
	}
	c.expect(tokenIn)
	state, line := c.free, c.line
	c.pushExactly(c.expressions(), len(hiddenLocals))
	c.reserve(3) // for the call
	start := c.loopBody(opJump, state, names)
	c.labelAs(state+len(hiddenLocals), localVariable, hiddenLocals[0])
	c.emit(opForCall, state, 0, len(names)+1, 0, line)
	c.emit(opForTest, state, 0, 0, start, line)
}

// loopBody compiles the body of a for loop, after a jump over it. It returns its address.
func (c *compiler) loopBody(op opcode, state int, names []string) int {
	c.activate(hiddenLocals...)
	c.expect(tokenDo)
	over := c.jump(op, state, 0, 0, 0, c.lastLine)
	c.block(names...)
	c.land(over)
	return int(over)
}

func (c *compiler) functionStatement(line int32) {
	e := c.variable()
	for c.accept('.') {
		e = c.field(e)
	}
	var self []string
	if c.accept(':') {
		e, self = c.field(e), []string{"self"}
	}
	c.assign(c.target(e, nil), c.push(c.body(line, self...)), line)
}

func (c *compiler) localStatement() {
	var few [4]string
	if c.accept(tokenFunction) {
		c.activate(c.declare(few[:0])...)
		c.store(c.body(c.line), len(c.locals)-1)
		return
	}
	names := c.declare(few[:0])
	for c.accept(',') {
		names = c.declare(names)
	}
	var values *expression
	if c.accept('=') {
		values = c.expressions()
	}
	c.pushExactly(values, len(names))
	c.activate(names...)
}

func (c *compiler) returnStatement() {
	var list *expression
	if !c.atBlockEnd() && c.token != ';' {
		list = c.expressions()
	}
	sole := list != nil && list.next == nil
	if sole && !list.open() {
		c.emit(opReturn, c.inRegister(list), 2, 0, 0, c.lastLine)
		return
	}
	first := c.free
	count := c.pushList(list, first)
	if sole && list.kind != isEllipsis {
		call := &c.code[len(c.code)-1]
		*call = call.withOp(opTailCall)
	}
	c.emit(opReturn, first, count, 0, 0, c.lastLine)
}

// assignment works out all tables, keys and values from the left, and then assigns from the right.
func (c *compiler) assignment(first *expression) {
	for last, count := first, 1; ; last, count = last.next, count+1 {
		if last.parenthesized || last.kind < isLocal || last.kind > isIndex {
			c.fail("syntax error")
		} else if count > maxLocals {
			c.tooMany(c.function, maxLocals, "variables in assignment")
		}
		if !c.accept(',') {
			break
		}
		last.next = c.suffixed()
	}
	c.expect('=')
	values := c.expressions()
	if first.next == nil && values.next == nil {
		if first.kind == isLocal {
			c.store(values, first.index)
		} else {
			c.assign(c.target(first, nil), c.inRegister(values), c.lastLine)
		}
		return
	}
	var targets []target
	for e := first; e != nil; e = e.next {
		targets = append(targets, c.target(e, e.next))
	}
	from := c.free
	c.pushExactly(values, len(targets))
	for i, t := range slices.Backward(targets) {
		c.assign(t, from+i, c.lastLine)
	}
}
