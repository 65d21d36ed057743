package lua

// Native is a function in Go. Its arguments are the stack. It pushes its results,
// and returns their number.
type Native func(s *State) int

// closure has a proto, or else is native.
type closure struct {
	proto    *proto
	upvalues []*upvalue
	native   Native
	// bound is what a native function remembers. Only numbers may be stored later.
	bound [3]Value
	// iterator marks the two functions that a for loop does not need to call.
	iterator iterator
}

type iterator uint8

const (
	overPairs iterator = 1 + iota
	overElements
)

// upvalue is a local that a closure uses. It is open while the local is on its stack.
type upvalue struct {
	value  *Value
	closed Value
	below  *upvalue // the next open one
	index  int32    // in the stack
	slot   uint32
	old    bool
}

// frame is a call. Frames stay linked after they return, for the next calls.
type frame struct {
	fn    *closure
	proto *proto // nil for a native function
	// The arguments start at base, and the results go where the function was. In a
	// function with extra arguments those lie between the two.
	base, results int
	pc            int
	want          int // results, or allResults
	tailCalls     int
	// fromGo means that the machine stops when this call returns.
	fromGo         bool
	depth          int32
	caller, callee *frame
}

// allResults is a number of results that means as many as there are.
const allResults = -1

// callStack is what each coroutine has of its own.
type callStack struct {
	stack []Value
	// top is the first free slot of a native function. In a Lua function it is only
	// set from an instruction that gives any number of values to the next.
	top    int
	frame  *frame
	open   *upvalue // the highest
	frames int
}

const (
	firstStack = len(window{}) + 32
	keptStack  = 1 << 12
	keptFrames = 1 << 8
)

func newCallStack() callStack { return callStack{stack: make([]Value, firstStack), frame: &frame{}} }

func (s *State) trimStack() {
	if len(s.stack) > keptStack || s.frames > keptFrames {
		s.callStack = newCallStack()
	}
}

// reach makes the stack so long.
func (s *State) reach(size int) {
	if size > len(s.stack) {
		s.growStack(size)
	}
}

func (s *State) growStack(size int) {
	most := maxSlots + min(s.handlers, 1)*maxSlots/8
	if size > most {
		s.raise("stack overflow")
	}
	size = min(max(size, 2*len(s.stack)), most)
	s.charge((size - len(s.stack)) * valueSize)
	s.stack = append(make([]Value, 0, size), s.stack...)[:size]
	for u := s.open; u != nil; u = u.below {
		u.value = &s.stack[u.index]
	}
}

// nextFrame returns the frame for a call by the running function.
func (s *State) nextFrame() *frame {
	if f := s.frame.callee; f != nil {
		return f
	}
	return s.addFrame()
}

func (s *State) addFrame() *frame {
	caller := s.frame
	if int(caller.depth) >= maxCalls+min(s.handlers, 1)*maxCalls/8 {
		s.raise("stack overflow")
	}
	s.charge(frameSize)
	f := &frame{caller: caller, depth: caller.depth + 1}
	if caller.depth < maxCalls { // a handler's extra frames are for it alone
		caller.callee = f
		s.frames++
	}
	return f
}

func (s *State) newClosure(upvalues int) (Value, *closure) {
	s.charge(closureSize + upvalues*valueSize)
	slot, fn := s.closures.take()
	return object(tagFunction, slot), fn
}

func (s *State) releaseClosure(slot uint32) {
	fn := s.closures.items[slot]
	if fn.native != nil || !s.closures.warm(slot) {
		*fn = closure{}
	}
	fn.proto, fn.upvalues = nil, fn.upvalues[:0]
}

// Function makes a value of a Go function.
func (s *State) Function(native Native) Value {
	v, fn := s.newClosure(0)
	fn.native = native
	return v
}

// bind is Function for one that remembers values.
func (s *State) bind(native Native, values ...Value) Value {
	v := s.Function(native)
	copy(s.closures.items[v.slot()].bound[:], values)
	return v
}

// enclose makes a closure of a function inside the running one.
func (s *State) enclose(f *frame, p *proto) Value {
	v, fn := s.newClosure(len(p.captures))
	fn.proto = p
	for i := range p.captures {
		if c := &p.captures[i]; c.local {
			u := s.openUpvalue(f.base + c.index)
			fn.upvalues = append(fn.upvalues, u)
		} else {
			fn.upvalues = append(fn.upvalues, f.fn.upvalues[c.index])
		}
	}
	return v
}

func (s *State) openUpvalue(index int) *upvalue {
	link := &s.open
	for ; *link != nil && int((*link).index) >= index; link = &(*link).below {
		if int((*link).index) == index {
			return *link
		}
	}
	s.charge(upvalueSize)
	slot, u := s.upvalues.take()
	u.value, u.below, u.index, u.slot = &s.stack[index], *link, int32(index), slot
	*link = u
	return u
}

func (st *callStack) closeUpvalues(from int) {
	u := st.open
	for ; u != nil && int(u.index) >= from; u = u.below {
		u.closed, u.value = *u.value, &u.closed
	}
	st.open = u
}

func (s *State) releaseUpvalue(slot uint32) { s.upvalues.items[slot].old = false }

// callee returns the function at a slot, whose arguments reach to the top. In place
// of any other value it puts that one's metamethod.
func (s *State) callee(at int) *closure {
	v := s.stack[at]
	if v.tag() != tagFunction {
		handler := s.metamethod(v, eventCall)
		if handler.tag() != tagFunction {
			s.typeError("call", v, at-s.frame.base)
		}
		s.insert(at, handler)
		v = handler
	}
	return s.closures.items[v.slot()]
}

// insert puts v at a slot, and moves those from there up.
func (s *State) insert(at int, v Value) {
	s.Push(Nil)
	copy(s.stack[at+1:s.top], s.stack[at:])
	s.stack[at] = v
}

// enter pushes the frame of a Lua function, which is at a slot with its arguments up to the top.
func (s *State) enter(fn *closure, at, want int) *frame {
	p, base, given := fn.proto, at+1, s.top-at-1
	f := s.nextFrame()
	s.reach(s.top + 1 + len(window{}))
	arg := Nil
	if p.vararg {
		if p.argTable {
			arg = s.argTable(s.stack[min(base+p.parameters, s.top):s.top])
		}
		base = s.top + 1
		copy(s.stack[base-1:], s.stack[at:at+1+min(given, p.parameters)])
		s.stack[base+p.parameters] = arg
	}
	for i := given; i < p.parameters; i++ {
		s.stack[base+i] = Nil
	}
	f.fn, f.proto, f.base, f.results, f.pc, f.want, f.tailCalls, f.fromGo = fn, p, base, at, 0, want, 0, false
	s.frame = f
	s.steps -= len(p.code)
	return f
}

func (s *State) argTable(extra []Value) Value {
	t := s.NewTable(len(extra), 1)
	copy(t.array, extra)
	s.RawSet(t, s.Name([]byte("n")), Int(len(extra)))
	return t.self
}

// yielded is what a native function returns in place of a number of results, to suspend its coroutine.
const yielded = -1

// callNative is enter for a native function. It returns false if that has yielded.
func (s *State) callNative(fn *closure, at, want int) bool {
	f := s.nextFrame()
	f.fn, f.proto, f.base, f.results, f.want, f.tailCalls = fn, nil, at+1, at, want, 0
	s.frame = f
	s.steps -= 4
	switch n := fn.native(s); {
	case n == 1 && want == 1:
		s.stack[at] = s.stack[s.top-1]
		s.frame, s.top = f.caller, at+1
	case n == yielded:
		return false
	default:
		s.finish(s.top-n, n)
	}
	return true
}

// finish pops the frame, and gives its caller n values from a slot.
func (s *State) finish(from, n int) {
	f := s.frame
	want := f.want
	if want == allResults {
		want = n
		s.steps -= n >> 3
	}
	s.reach(f.results + want)
	stack := s.stack
	for i := range want {
		if i < n {
			stack[f.results+i] = stack[from+i]
		} else {
			stack[f.results+i] = Nil
		}
	}
	s.frame, s.top = f.caller, f.results+want
}

// Call calls the function below so many arguments on the stack, and leaves results in their place.
func (s *State) Call(arguments, results int) {
	at := s.top - arguments - 1
	if s.callbacks++; s.callbacks > maxCallbacks+min(s.handlers, 1)*maxCallbacks/8 {
		s.raise("C stack overflow")
	}
	if fn := s.callee(at); fn.proto != nil {
		s.enter(fn, at, results).fromGo = true
		s.execute()
	} else {
		s.callNative(fn, at, results)
	}
	if s.callbacks--; s.steps < 0 || s.due {
		s.safePoint()
	}
}

// call returns the first result of a function, which it leaves on no stack.
func (s *State) call(fn Value, args ...Value) Value {
	if f := s.frame; f.proto != nil {
		s.top = f.base + f.proto.registers
	}
	s.reach(s.top + 1 + len(args))
	s.stack[s.top] = fn
	s.top += 1 + copy(s.stack[s.top+1:], args)
	s.Call(len(args), 1)
	s.top--
	return s.stack[s.top]
}

// protect is Call for all results of the function at a slot. If that fails it
// returns false, and leaves only the error. Unless handler is nil, the error is
// what that makes of it, while the calls that failed are still on the stack.
func (s *State) protect(at int, handler *Value) bool {
	before := s.checkpoint(at)
	ok := s.try(false, func() {
		s.nest()
		s.Call(s.top-at-1, allResults)
	})
	if ok {
		s.protected--
		return true
	}
	if handler != nil {
		s.handle(*handler)
	}
	s.unwind(before)
	s.Push(s.thrown)
	s.thrown = Nil
	return false
}

func (s *State) nest() {
	if s.protected++; s.protected > maxProtected+min(s.handlers, 1)*maxProtected/8 {
		s.raise("C stack overflow")
	}
}

// handle replaces the error. One in the handler goes to the handler too.
func (s *State) handle(handler Value) {
	s.handlers++
	for tries := 0; tries < maxProtected && handler.tag() == tagFunction && s.protected <= maxProtected+maxProtected/8; tries++ {
		if s.try(false, func() { s.thrown = s.call(handler, s.thrown) }) {
			return
		}
		s.Work(100)
	}
	s.thrown = s.Text("error in error handling")
}
