package lua

import "math"

// execute runs the Lua function on top of the stack until one that Go called
// returns, or the coroutine yields.
//
// The inner loop has the usual case of the usual instructions, and calls nothing, so
// that the compiler keeps its variables in registers. Any other case leaves it for a
// method, after which they are loaded again. As every value but a number reads as
// NaN, arithmetic checks its result and not its operands.
//
//nolint:gocognit // one switch is what makes it fast
func (s *State) execute() {
	for {
		if s.steps < 0 || s.due {
			s.safePoint()
		}
		f := s.frame
		code, k, pc := f.proto.code, f.proto.constants, f.pc
		r := (*window)(s.stack[f.base:])
		var i instruction
		for {
			i = code[pc]
			pc++
			switch i.op() {
			case opMove:
				r[i.a()] = r[i.b()]
				continue
			case opConstant:
				r[i.a()] = k[i.x()]
				continue
			case opLiteral:
				r[i.a()] = Value(i.x())
				continue
			case opGetUp:
				r[i.a()] = *f.fn.upvalues[i.b()].value
				continue
			case opSetUp:
				u := f.fn.upvalues[i.b()]
				if *u.value = r[i.a()]; u.old && r[i.a()].isObject() {
					s.escaped = true
				}
				continue
			case opGetGlobal:
				if v := s.globals.Field(k[i.x()]); v != Nil {
					r[i.a()] = v
					continue
				}
			case opGetField:
				if t := s.Table(r[i.b()]); t != nil {
					if v := t.Field(k[i.x()]); v != Nil || t.meta == nil {
						r[i.a()] = v
						continue
					}
				}
			case opGetIndex:
				if t := s.Table(r[i.b()]); t != nil && uint(i.x()-1) < uint(len(t.array)) {
					if v := t.array[uint(i.x()-1)]; v != Nil || t.meta == nil {
						r[i.a()] = v
						continue
					}
				}
			case opGet:
				if t, key := s.Table(r[i.b()]), r[i.c()]; t != nil {
					var v Value
					if key.tag() == tagName {
						v = t.Field(key)
					} else if at, ok := t.place(key); ok {
						v = t.array[at]
					} else {
						break
					}
					if v != Nil || t.meta == nil {
						r[i.a()] = v
						continue
					}
				}
			case opSet:
				if t := s.Table(r[i.b()]); t != nil && t.guard == young {
					if at, ok := t.place(r[i.c()]); ok && (t.meta == nil || t.array[at] != Nil) {
						t.array[at] = r[i.a()]
						continue
					}
				}
			case opSetField:
				if t := s.Table(r[i.b()]); t != nil && t.guard == young && len(t.nodes) > 0 {
					name := k[i.x()]
					n := &t.nodes[name.hash()&(len(t.nodes)-1)]
					if n.key == name && n.value != Nil || n.key == Nil && t.meta == nil {
						n.key, n.value = name, r[i.a()]
						continue
					}
				}
			case opMethod:
				self := r[i.b()]
				if t := s.Table(self); t != nil {
					if v := t.Field(k[i.x()]); v != Nil {
						r[i.a()], r[i.a()+1] = v, self
						continue
					}
				}
			case opAdd:
				if x := r[i.b()].Float() + r[i.c()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opSub:
				if x := r[i.b()].Float() - r[i.c()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opMul:
				if x := r[i.b()].Float() * r[i.c()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opDiv:
				if x := r[i.b()].Float() / r[i.c()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opMod:
				if x, ok := quickModulo(r[i.b()].Float(), r[i.c()].Float()); ok {
					r[i.a()] = number(x)
					continue
				}
			case opAddK:
				if x := r[i.b()].Float() + k[i.x()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opSubK:
				if x := r[i.b()].Float() - k[i.x()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opMulK:
				if x := r[i.b()].Float() * k[i.x()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opDivK:
				if x := r[i.b()].Float() / k[i.x()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(x)
					continue
				}
			case opModK:
				if x, ok := quickModulo(r[i.b()].Float(), k[i.x()].Float()); ok {
					r[i.a()] = number(x)
					continue
				}
			case opNeg:
				if x := r[i.b()].Float(); !math.IsNaN(x) {
					r[i.a()] = number(-x)
					continue
				}
			case opNot:
				r[i.a()] = Bool(!r[i.b()].Truthy())
				continue
			case opJump:
				pc = i.x()
				continue
			case opLoop:
				s.steps -= pc - i.x()
				if pc = i.x(); s.steps >= 0 {
					continue
				}
			case opTest:
				if r[i.b()].Truthy() == (i.a() != 0) {
					pc = i.x()
				}
				continue
			case opEq:
				x, y := r[i.b()], r[i.c()]
				if x.IsNumber() {
					if (x.Float() == y.Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				} else if x == y || x.tag() <= tagName && y.tag() != tagText {
					if (x == y) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opEqK:
				if x, y := r[i.b()], k[i.c()]; x^y != signBit && (x.tag() != tagText || y.tag() != tagName) {
					if (x == y) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opLt:
				if x, y := r[i.b()], r[i.c()]; x.IsNumber() && y.IsNumber() {
					if (x.Float() < y.Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opLe:
				if x, y := r[i.b()], r[i.c()]; x.IsNumber() && y.IsNumber() {
					if (x.Float() <= y.Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opLtK:
				if x := r[i.b()]; x.IsNumber() {
					if (x.Float() < k[i.c()].Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opLeK:
				if x := r[i.b()]; x.IsNumber() {
					if (x.Float() <= k[i.c()].Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opGtK:
				if x := r[i.b()]; x.IsNumber() {
					if (x.Float() > k[i.c()].Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opGeK:
				if x := r[i.b()]; x.IsNumber() {
					if (x.Float() >= k[i.c()].Float()) == (i.a() != 0) {
						pc = i.x()
					}
					continue
				}
			case opForLoop:
				step, limit := r[i.a()+2].Float(), r[i.a()+1].Float()
				if x := r[i.a()].Float() + step; step > 0 && x <= limit || !(step > 0) && limit <= x {
					r[i.a()], r[i.a()+3] = number(x), number(x)
					s.steps -= pc - i.x()
					if pc = i.x(); s.steps < 0 {
						break
					}
				}
				continue
			case opForTest:
				if v := r[i.a()+3]; v != Nil {
					if r[i.a()+2] < firstCursor || r[i.a()+2].tag() != tagPlain {
						r[i.a()+2] = v
					}
					s.steps -= pc - i.x()
					if pc = i.x(); s.steps < 0 {
						break
					}
				}
				continue
			default:
			}
			break
		}

		f.pc = pc
		switch i.op() {
		case opCall:
			at := f.base + int(i.a())
			if i.b() != 0 {
				s.top = at + int(i.b())
			}
			var fn *closure
			if v := r[i.a()]; v.tag() == tagFunction {
				fn = s.closures.items[v.slot()]
			} else {
				fn = s.callee(at)
			}
			if fn.proto != nil {
				s.enter(fn, at, int(i.c())-1)
			} else if !s.callNative(fn, at, int(i.c())-1) {
				return
			}
		case opReturn:
			if s.open != nil && int(s.open.index) >= f.base {
				s.closeUpvalues(f.base)
			}
			if from := f.base + int(i.a()); i.b() == 2 && f.want == 1 {
				s.stack[f.results] = r[i.a()]
				s.frame, s.top = f.caller, f.results+1
			} else if i.b() == 0 {
				s.finish(from, s.top-from)
			} else {
				s.finish(from, int(i.b())-1)
			}
			if f.fromGo {
				return
			}
		case opTailCall:
			if !s.tailCall(f, i) {
				return
			}
		case opForCall:
			if !s.iterate(f, i, r) {
				return
			}
		case opConcat:
			s.concat(f, i)
		default:
			s.perform(f, i, r)
		}
	}
}

// quickModulo is modulo where truncating the quotient floors it.
func quickModulo(x, y float64) (float64, bool) {
	quotient := x / y
	return x - float64(float64(int64(quotient))*y), quotient > 0 && quotient < 1<<53
}

// tailCall returns false if the coroutine has yielded.
func (s *State) tailCall(f *frame, i instruction) bool {
	at := f.base + int(i.a())
	if i.b() != 0 {
		s.top = at + int(i.b())
	}
	fn := s.callee(at)
	if fn.proto == nil {
		return s.callNative(fn, at, allResults)
	}
	s.reach(s.top + 1 + len(window{})) // while an error can still name this place
	s.closeUpvalues(f.base)
	s.top = f.results + copy(s.stack[f.results:], s.stack[at:s.top])
	tailCalls, fromGo := f.tailCalls+1, f.fromGo
	s.frame = f.caller
	f = s.enter(fn, f.results, f.want)
	f.tailCalls, f.fromGo = tailCalls, fromGo
	return true
}

// iterate gets the next values of a for loop. It returns false if the coroutine has yielded.
func (s *State) iterate(f *frame, i instruction, r *window) bool {
	t, control := s.Table(r[i.a()+1]), r[i.a()+2]
	var kind iterator
	if v := r[i.a()]; v.tag() == tagFunction && t != nil {
		kind = s.closures.items[v.slot()].iterator
	}
	var key, value Value
	switch {
	case kind == overPairs && control.tag() == tagPlain && (control == Nil || control >= firstCursor):
		from := int(max(control, firstCursor) - firstCursor)
		var to int
		to, key, value = t.Next(from)
		r[i.a()+2] = firstCursor + Value(to)
		s.steps -= (to - from) >> 2
	case kind == overElements && control.Float() >= 0 && control.Float() < 1<<31:
		at := int(control.Float()) + 1
		if value = t.At(at); value != Nil {
			key = Int(at)
		}
	default:
		at := f.base + int(i.a()) + 3
		r[i.a()+3], r[i.a()+4], r[i.a()+5] = r[i.a()], r[i.a()+1], control
		if s.top = at + 3; r[i.a()].tag() != tagFunction && s.metamethod(r[i.a()], eventCall).tag() != tagFunction {
			s.typeError("call", r[i.a()], noRegister)
		}
		fn := s.callee(at)
		if fn.proto == nil {
			return s.callNative(fn, at, int(i.c())-1)
		}
		s.enter(fn, at, int(i.c())-1)
		return true
	}
	r[i.a()+3], r[i.a()+4] = key, value
	for n := uint8(3); n < i.c(); n++ {
		r[i.a()+2+n] = Nil
	}
	return true
}
