package lua

// thread is a coroutine. It needs no goroutine: as in Lua 5.1, it cannot yield
// from under a call that Go has made.
type thread struct {
	// saved is its stack, or while it runs that of whoever resumed it.
	saved   callStack
	resumer *thread
	self    Value
	phase   phase
	// callbacks is the State's when it was resumed.
	callbacks int
	old       bool
}

type phase uint8

const (
	suspended phase = iota
	active
	dead
)

var coroutineLibrary = Library{
	"create": createCoroutine, "yield": yield,
	"status": func(s *State) int { return s.Return(s.Text(s.statusOf(s.threadArg()))) },
	"running": func(s *State) int {
		if s.running == nil {
			return s.Return(Nil)
		}
		return s.Return(s.running.self)
	},
	"resume": func(s *State) int {
		ok := s.resume(s.threadArg(), s.frame.base+1)
		s.SetArg(1, Bool(ok))
		return s.Top()
	},
	"wrap": func(s *State) int {
		createCoroutine(s)
		return s.Return(s.bind(resumeWrapped, s.Arg(s.Top())))
	},
}

func (s *State) threadArg() *thread {
	if s.Arg(1).tag() != tagThread {
		s.BadArgument(1, "coroutine expected")
	}
	return s.threads.items[s.Arg(1).slot()]
}

func (s *State) statusOf(t *thread) string {
	if t == s.running {
		return "running"
	}
	return [...]string{suspended: "suspended", active: "normal", dead: "dead"}[t.phase]
}

func createCoroutine(s *State) int {
	fn := s.Arg(1)
	if fn.tag() != tagFunction || s.closures.items[fn.slot()].proto == nil {
		s.BadArgument(1, "Lua function expected")
	}
	s.charge(threadSize + firstStack*valueSize)
	slot, t := s.threads.take()
	*t = thread{saved: newCallStack(), self: object(tagThread, slot)}
	t.saved.stack[0], t.saved.top = fn, 1
	return s.Return(t.self)
}

func (s *State) releaseThread(slot uint32) {
	t := s.threads.items[slot]
	t.saved.closeUpvalues(0)
	*t = thread{}
}

func resumeWrapped(s *State) int {
	if !s.resume(s.threads.items[s.frame.fn.bound[0].slot()], s.frame.base) {
		failure := s.Arg(1)
		if failure.isText() {
			failure = s.join([]Value{s.Text(s.where(1)), failure})
		}
		s.Throw(failure)
	}
	return s.Top()
}

// resume passes the values from a slot up. It leaves in their place those that the
// coroutine yields or returns, or else its error.
func (s *State) resume(t *thread, from int) bool {
	if t.phase != suspended || s.protected >= maxProtected {
		reason := "C stack overflow"
		if t.phase != suspended {
			reason = "cannot resume " + s.statusOf(t) + " coroutine"
		}
		s.top = from
		s.Push(s.Text(reason))
		return false
	}
	before, passed := s.checkpoint(from), s.stack[from:s.top]
	s.escaped = s.escaped || t.old
	s.protected++
	s.callStack, t.saved = t.saved, s.callStack
	t.resumer, t.phase, t.callbacks, s.running = s.running, active, s.callbacks, t
	ok := s.try(false, func() { s.proceed(passed) })

	results, after := []Value{s.thrown}, suspended
	if ok {
		results = s.stack[s.frame.base:s.top]
	}
	if !ok || s.frame.caller == nil {
		after = dead
	}
	// The results stay on the coroutine's stack until there is room for them.
	s.leave(after)
	s.unwind(before)
	s.reach(from + len(results))
	s.top += copy(s.stack[from:], results)
	if s.thrown = Nil; after == dead {
		t.saved = callStack{}
	} else {
		t.saved.top = t.saved.frame.base
	}
	s.Work(10 + len(results)/8)
	return ok
}

// proceed starts the coroutine whose stack is in use, or has its yield return.
func (s *State) proceed(passed []Value) {
	s.reach(s.top + len(passed))
	s.top += copy(s.stack[s.top:], passed)
	if s.frame.caller == nil {
		s.enter(s.callee(0), 0, allResults).fromGo = true
	} else {
		s.finish(s.top-len(passed), len(passed))
	}
	s.execute()
}

// leave goes back to whoever resumed the running coroutine.
func (s *State) leave(after phase) {
	t := s.running
	if after == dead {
		s.closeUpvalues(0)
	}
	s.callStack, t.saved = t.saved, s.callStack
	s.running, t.resumer, t.phase = t.resumer, nil, after
}

func yield(s *State) int {
	if s.running == nil || s.callbacks != s.running.callbacks {
		s.raise("attempt to yield across metamethod/C-call boundary")
	}
	return yielded
}
