package lua

import (
	"bytes"
	"fmt"
)

// perform has the general case of each instruction that calls no Lua function, but
// for metamethods. Those may move the stack, and r is of no use after them.
func (s *State) perform(f *frame, i instruction, r *window) {
	k := f.proto.constants
	var result Value
	switch i.op() {
	case opGetGlobal:
		result = s.index(s.globals.self, k[i.x()], noRegister)
	case opGet:
		result = s.index(r[i.b()], r[i.c()], int(i.b()))
	case opGetField:
		result = s.index(r[i.b()], k[i.x()], int(i.b()))
	case opGetIndex:
		result = s.index(r[i.b()], Int(i.x()), int(i.b()))
	case opMethod:
		r[i.a()+1] = r[i.b()]
		result = s.index(r[i.b()], k[i.x()], int(i.b()))
	case opNewTable:
		result = s.NewTable(i.x(), 1<<i.b()>>1).self
	case opAdd, opSub, opMul, opDiv, opMod, opPow:
		result = s.calculate(i.op(), r[i.b()], r[i.c()], int(i.b()), int(i.c()))
	case opAddK, opSubK, opMulK, opDivK, opModK, opPowK:
		result = s.calculate(i.op()-opAddK+opAdd, r[i.b()], k[i.x()], int(i.b()), noRegister)
	case opNeg:
		result = s.calculate(opNeg, r[i.b()], r[i.b()], int(i.b()), int(i.b()))
	case opLen:
		result = s.length(r[i.b()], int(i.b()))
	case opClosure:
		result = s.enclose(f, f.proto.inner[i.x()])
	case opEq, opLt, opLe, opEqK, opLtK, opLeK, opGtK, opGeK:
		if s.test(i, r, k) == (i.a() != 0) {
			f.pc = i.x()
		}
		return
	default:
		s.affect(f, i, r)
		return
	}
	s.stack[f.base+int(i.a())] = result
}

// affect is perform for the instructions that have no single result.
func (s *State) affect(f *frame, i instruction, r *window) {
	switch k := f.proto.constants; i.op() {
	case opSetGlobal:
		s.assign(s.globals.self, k[i.x()], r[i.a()], noRegister)
	case opSet:
		s.assign(r[i.b()], r[i.c()], r[i.a()], int(i.b()))
	case opSetField:
		s.assign(r[i.b()], k[i.x()], r[i.a()], int(i.b()))
	case opSetList:
		from := f.base + int(i.a()) + 1
		if i.b() != 0 {
			s.top = from + int(i.b()) - 1
		}
		t := s.Table(r[i.a()])
		if last := i.x() + s.top - from; last > len(t.array) {
			s.resize(t, last, len(t.nodes))
		}
		s.escaped = s.escaped || t.guard == old // a coroutine may have slept over it
		copy(t.array[i.x():], s.stack[from:s.top])
	case opVararg:
		s.extraArguments(f, f.base+int(i.a()), int(i.c())-1)
	case opForPrepare:
		for n, what := range [...]string{"initial value", "limit", "step"} {
			x, ok := s.ToNumber(r[int(i.a())+n])
			if !ok {
				s.raise("'for' " + what + " must be a number")
			}
			r[int(i.a())+n] = number(x)
		}
		r[i.a()], f.pc = number(r[i.a()].Float()-r[i.a()+2].Float()), i.x()
	case opClose:
		s.closeUpvalues(f.base + int(i.a()))
	default: // a loop, which has only run out of steps
	}
}

func (s *State) extraArguments(f *frame, to, want int) {
	from := min(f.results+1+f.proto.parameters, f.base-1)
	if want == allResults {
		want = f.base - 1 - from
		s.reach(to + want)
		s.top = to + want
		s.steps -= want >> 3
	}
	room := s.stack[to : to+want]
	clear(room[copy(room, s.stack[from:f.base-1]):])
}

func (s *State) test(i instruction, r *window, k []Value) bool {
	switch x := r[i.b()]; i.op() {
	case opEq:
		return s.equal(x, r[i.c()])
	case opLt:
		return s.less(x, r[i.c()])
	case opLe:
		return s.lessOrEqual(x, r[i.c()])
	case opEqK:
		return s.rawEqual(x, k[i.c()])
	case opLtK, opLeK:
		s.orderError(x, k[i.c()])
	default:
		s.orderError(k[i.c()], x)
	}
	return false
}

// noRegister stands for a value that the program has no name for.
const noRegister = -1

func (s *State) typeError(action string, v Value, register int) {
	if o, ok := s.frame.variable(register); ok {
		s.raise(fmt.Sprintf("attempt to %s %s '%s' (a %s value)", action, variableKinds[o.kind], cString([]byte(o.name)), v.Type()))
	}
	s.raise(fmt.Sprintf("attempt to %s a %s value", action, v.Type()))
}

func (s *State) metatable(v Value) *Table {
	if t := s.Table(v); t != nil {
		return t.meta
	} else if v.IsString() {
		return s.stringMeta
	}
	return nil
}

func (s *State) metamethod(v Value, event opcode) Value {
	if meta := s.metatable(v); meta != nil {
		return meta.Field(events[event])
	}
	return Nil
}

// maxDelegates bounds a chain of __index or __newindex tables.
const maxDelegates = 100

func (s *State) index(v, key Value, register int) Value {
	for range maxDelegates {
		t := s.Table(v)
		if t != nil {
			if value := s.RawGet(t, key); value != Nil || t.meta == nil {
				return value
			}
		}
		switch handler := s.metamethod(v, eventIndex); {
		case handler.tag() == tagFunction:
			return s.call(handler, v, key)
		case handler != Nil:
			v, register = handler, noRegister
		case t != nil:
			return Nil
		default:
			s.typeError("index", v, register)
		}
	}
	s.raise("loop in gettable")
	return Nil
}

func (s *State) assign(v, key, value Value, register int) {
	for range maxDelegates {
		t, handler := s.Table(v), s.metamethod(v, eventNewIndex)
		if t == nil {
			s.typeError("index", v, register)
		} else if handler == Nil || s.RawGet(t, key) != Nil {
			s.RawSet(t, key, value)
			return
		}
		s.RawSet(t, key, Nil) // Lua makes room for the key before it looks for a handler
		if handler.tag() == tagFunction {
			s.call(handler, v, key, value)
			return
		}
		v, register = handler, noRegister
	}
	s.raise("loop in settable")
}

// either returns the metamethod of x, or else of y.
func (s *State) either(x, y Value, event opcode) Value {
	if handler := s.metamethod(x, event); handler != Nil {
		return handler
	}
	return s.metamethod(y, event)
}

func (s *State) calculate(op opcode, x, y Value, xRegister, yRegister int) Value {
	a, xFits := s.ToNumber(x)
	b, yFits := s.ToNumber(y)
	if xFits && yFits {
		return Number(arithmetic(op, a, b))
	}
	handler := s.either(x, y, eventAdd+op-opAdd)
	if handler == Nil && xFits {
		s.typeError("perform arithmetic on", y, yRegister)
	} else if handler == Nil {
		s.typeError("perform arithmetic on", x, xRegister)
	}
	return s.call(handler, x, y)
}

func (s *State) length(v Value, register int) Value {
	if t := s.Table(v); t != nil {
		return Int(t.Len())
	} else if !v.IsString() {
		s.typeError("get length of", v, register)
	}
	return Int(len(s.Bytes(v)))
}

func (v Value) isText() bool { return v.IsString() || v.IsNumber() }

// concat works from the right, and joins as many strings at once as it can.
func (s *State) concat(f *frame, i instruction) {
	first := f.base + int(i.b())
	for last := f.base + int(i.c()); last > first; {
		x, y := s.stack[last-1], s.stack[last]
		if x.isText() && y.isText() {
			from := last - 1
			for from > first && s.stack[from-1].isText() {
				from--
			}
			s.stack[from] = s.join(s.stack[from : last+1])
			last = from
			continue
		}
		handler := s.either(x, y, eventConcat)
		if handler == Nil && x.isText() {
			s.typeError("concatenate", y, last-f.base)
		} else if handler == Nil {
			s.typeError("concatenate", x, last-1-f.base)
		}
		result := s.call(handler, x, y)
		last--
		s.stack[last] = result
	}
	s.stack[f.base+int(i.a())] = s.stack[first]
}

func (s *State) join(parts []Value) Value {
	size := 0
	for i, part := range parts {
		if part.IsNumber() {
			part = s.ToString(part)
			parts[i] = part
		}
		size += len(s.Bytes(part))
	}
	joined, room := s.newText(size)
	for _, part := range parts {
		room = room[copy(room, s.Bytes(part)):]
	}
	return joined
}

func (s *State) rawEqual(x, y Value) bool {
	switch {
	case x.IsNumber():
		return x.Float() == y.Float()
	case x != y && x.IsString() && y.IsString():
		a, b := s.Bytes(x), s.Bytes(y)
		s.steps -= min(len(a), len(b)) >> 6
		return bytes.Equal(a, b)
	}
	return x == y
}

// common returns the metamethod that two values of one type share.
func (s *State) common(x, y Value, event opcode) Value {
	if handler := s.metamethod(x, event); x.Type() == y.Type() && s.rawEqual(handler, s.metamethod(y, event)) {
		return handler
	}
	return Nil
}

func (s *State) equal(x, y Value) bool {
	if x == y || x.tag() != tagTable {
		return s.rawEqual(x, y)
	}
	handler := s.common(x, y, eventEq)
	return handler != Nil && s.call(handler, x, y).Truthy()
}

func (s *State) compareStrings(x, y Value) int {
	a, b := s.Bytes(x), s.Bytes(y)
	s.steps -= min(len(a), len(b)) >> 6
	return bytes.Compare(a, b)
}

func (s *State) less(x, y Value) bool {
	if x.IsNumber() && y.IsNumber() {
		return x.Float() < y.Float()
	} else if x.IsString() && y.IsString() {
		return s.compareStrings(x, y) < 0
	}
	handler := s.common(x, y, eventLt)
	if handler == Nil {
		s.orderError(x, y)
	}
	return s.call(handler, x, y).Truthy()
}

// lessOrEqual is not called for two numbers.
func (s *State) lessOrEqual(x, y Value) bool {
	if x.IsString() && y.IsString() {
		return s.compareStrings(x, y) <= 0
	} else if handler := s.common(x, y, eventLe); handler != Nil {
		return s.call(handler, x, y).Truthy()
	}
	handler := s.common(x, y, eventLt)
	if handler == Nil {
		s.orderError(x, y)
	}
	return !s.call(handler, y, x).Truthy()
}

func (s *State) orderError(x, y Value) {
	// Lua tells types apart by their third letters, and so takes a string for a thread.
	if a, b := x.Type().String(), y.Type().String(); a[2] != b[2] {
		s.raise("attempt to compare " + a + " with " + b)
	}
	s.raise("attempt to compare two " + x.Type().String() + " values")
}
