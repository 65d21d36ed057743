package lua

import "math"

type expressionKind uint8

const (
	isPlain  expressionKind = iota // value: nil, a boolean or a number
	isString                       // text
	isLocal                        // index, text
	isUpvalue
	isGlobal // text
	isIndex  // left[right]
	isEllipsis
	isCall       // left(the list right)
	isMethodCall // left:text(the list right)
	isFunction   // index
	isTable      // the list right, of values and fields
	isField      // left = right
	isUnary      // op left
	isArithmetic // left op right
	isConcat
	isComparison // left token right
	isAnd
	isOr
)

type expression struct {
	kind          expressionKind
	op            opcode
	parenthesized bool
	// line is the one that an error in it gives.
	line              int32
	height, index     int
	token             token
	value             Value
	text              string
	left, right, next *expression
}

// open reports whether e has any number of values.
func (e *expression) open() bool {
	return !e.parenthesized && (e.kind == isCall || e.kind == isMethodCall || e.kind == isEllipsis)
}

func (e *expression) isConstant() bool { return e.kind <= isString }
func (e *expression) isNumber() bool   { return e.kind == isPlain && e.value.IsNumber() }
func (e *expression) isTrue() bool {
	return e.kind == isString || e.kind == isPlain && e.value.Truthy()
}

// node returns an expression that ends at the last token. It lasts until its statement does.
func (c *compiler) node(kind expressionKind, left, right *expression) *expression {
	if c.nodesUsed == len(c.nodes) {
		batch := make([]expression, 32)
		for i := range batch {
			c.nodes = append(c.nodes, &batch[i])
		}
	}
	e := c.nodes[c.nodesUsed]
	c.nodesUsed++
	*e = expression{kind: kind, line: c.lastLine, left: left, right: right}
	if left != nil {
		e.height = left.height + 1
	}
	for ; right != nil; right = right.next {
		e.height = max(e.height, right.height+1)
	}
	if e.height > maxChain {
		c.refuse("chunk has too many syntax levels")
	}
	return e
}

func (c *compiler) plainNode(v Value) *expression {
	e := c.node(isPlain, nil, nil)
	e.value = v
	return e
}

func (c *compiler) stringNode(text string) *expression {
	e := c.node(isString, nil, nil)
	e.text = text
	return e
}

func (c *compiler) variable() *expression {
	e := c.stringNode(c.identifier())
	e.kind, e.index = c.resolve(c.function, e.text)
	return e
}

func (c *compiler) expression() *expression { return c.above(0) }

func (c *compiler) expressions() *expression {
	first := c.expression()
	for last := first; c.accept(','); last = last.next {
		last.next = c.expression()
	}
	return first
}

const unaryPrecedence = 7

// binaryOperator describes a token. Its precedence is 0 if it is none.
func binaryOperator(t token) (kind expressionKind, op opcode, precedence int) {
	switch t {
	case tokenOr:
		return isOr, 0, 1
	case tokenAnd:
		return isAnd, 0, 2
	case '<', '>', tokenLe, tokenGe, tokenEq, tokenNe:
		return isComparison, 0, 3
	case tokenConcat:
		return isConcat, 0, 4
	case '+':
		return isArithmetic, opAdd, 5
	case '-':
		return isArithmetic, opSub, 5
	case '*':
		return isArithmetic, opMul, 6
	case '/':
		return isArithmetic, opDiv, 6
	case '%':
		return isArithmetic, opMod, 6
	case '^':
		return isArithmetic, opPow, 8
	default:
		return 0, 0, 0
	}
}

// above reads an expression whose operators bind more tightly than a precedence.
func (c *compiler) above(floor int) *expression {
	c.descend()
	e := c.unary()
	for {
		t := c.token
		kind, op, precedence := binaryOperator(t)
		if precedence <= floor {
			c.depth--
			return e
		}
		if c.advance(); kind == isConcat || op == opPow {
			precedence-- // they group to the right
		}
		e = c.node(kind, e, c.above(precedence))
		e.op, e.token = op, t
		e = folded(e)
	}
}

func (c *compiler) unary() *expression {
	var op opcode
	switch c.token {
	case tokenNot:
		op = opNot
	case '-':
		op = opNeg
	case '#':
		op = opLen
	default:
		return c.simple()
	}
	c.advance()
	e := c.node(isUnary, c.above(unaryPrecedence), nil)
	e.op = op
	return folded(e)
}

// folded works out an operator whose operands are known.
func folded(e *expression) *expression {
	switch left, right := e.left, e.right; {
	case e.kind == isAnd && left.isTrue(), e.kind == isOr && left.isConstant() && !left.isTrue():
		right.parenthesized = true
		return right
	case e.op == opNot && left.isConstant():
		left.kind, left.value = isPlain, Bool(!left.isTrue())
		return left
	case e.op == opNeg && left.isNumber():
		left.value = number(-left.value.Float())
		return left
	case e.kind == isArithmetic && left.isNumber() && right.isNumber():
		x := arithmetic(e.op, left.value.Float(), right.value.Float())
		if !math.IsNaN(x) && (e.op != opDiv || right.value.Float() != 0) {
			left.value = number(x)
			return left
		}
	}
	return e
}

func (c *compiler) simple() *expression {
	var e *expression
	switch c.token {
	case tokenNumber:
		e = c.plainNode(number(c.number))
	case tokenString:
		e = c.stringNode(c.text)
	case tokenNil:
		e = c.plainNode(Nil)
	case tokenTrue, tokenFalse:
		e = c.plainNode(Bool(c.token == tokenTrue))
	case tokenEllipsis:
		if !c.vararg {
			c.fail("cannot use '...' outside a vararg function")
		}
		e, c.usesEllipsis = c.node(isEllipsis, nil, nil), true
	case '{':
		return c.constructor()
	case tokenFunction:
		c.advance()
		return c.body(c.line)
	default:
		return c.suffixed()
	}
	c.advance()
	return e
}

func (c *compiler) primary() *expression {
	if c.token == tokenName {
		return c.variable()
	}
	line := c.line
	if !c.accept('(') {
		c.fail("unexpected symbol")
	}
	e := c.expression()
	c.closing(')', '(', line)
	e.parenthesized = true
	return e
}

func (c *compiler) field(table *expression) *expression {
	return c.node(isIndex, table, c.stringNode(c.identifier()))
}

func (c *compiler) suffixed() *expression {
	for e := c.primary(); ; {
		switch {
		case c.accept('.'):
			e = c.field(e)
		case c.accept('['):
			key := c.expression()
			c.expect(']')
			e = c.node(isIndex, e, key)
		case c.accept(':'):
			name := c.identifier()
			nameLine := c.lastLine
			e = c.arguments(e)
			e.kind, e.text, e.index = isMethodCall, name, int(nameLine)
		case c.token == '(' || c.token == '{' || c.token == tokenString:
			e = c.arguments(e)
		default:
			return e
		}
	}
}

func (c *compiler) arguments(callee *expression) *expression {
	line := c.line
	var list *expression
	switch c.token {
	case '{', tokenString:
		list = c.simple()
	case '(':
		if line != c.lastLine {
			c.fail("ambiguous syntax (function call x new statement)")
		}
		if c.advance(); c.token != ')' {
			list = c.expressions()
		}
		c.closing(')', '(', line)
	default:
		c.fail("function arguments expected")
	}
	e := c.node(isCall, callee, list)
	e.line = line
	return e
}

func (c *compiler) constructor() *expression {
	line := c.line
	c.advance()
	var first *expression
	for link := &first; c.token != '}'; link = &(*link).next {
		if *link = c.item(); !c.accept(',') && !c.accept(';') {
			break
		}
	}
	c.closing('}', '{', line)
	return c.node(isTable, nil, first)
}

func (c *compiler) item() *expression {
	var key *expression
	switch {
	case c.accept('['):
		key = c.expression()
		c.expect(']')
	case c.token == tokenName && c.following() == '=':
		key = c.stringNode(c.identifier())
	default:
		return c.expression()
	}
	c.expect('=')
	return c.node(isField, key, c.expression())
}

// following returns the token after the present one.
func (c *compiler) following() token {
	ahead := c.lexer
	ahead.advance()
	return ahead.token
}

// body compiles a function from its parameters on. names are any that it has before those.
func (c *compiler) body(line int32, names ...string) *expression {
	c.openFunction(line)
	c.expect('(')
	for more := c.token != ')'; more; more = !c.vararg && c.accept(',') {
		if c.token == tokenName {
			names = c.declare(names)
		} else if c.vararg = c.accept(tokenEllipsis); !c.vararg {
			c.fail("<name> or '...' expected")
		}
	}
	c.activate(names...)
	if c.parameters = len(names); c.vararg {
		c.activate("arg")
	}
	c.expect(')')
	c.statements()
	c.closing(tokenEnd, tokenFunction, line)
	chunk := c.closeFunction()
	e := c.node(isFunction, nil, nil)
	e.index, c.chunks = len(c.chunks), append(c.chunks, chunk)
	return e
}
