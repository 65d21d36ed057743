// Package vm makes gopher-lua behave as Lua 5.1 does, inside a sandbox. It owns
// the compiler's mends, the standard libraries, and the limits on time, depth
// and memory. It knows nothing of Redis.
package vm

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCalls   = 16_000  // nested calls; inside n protected calls or coroutines, 1/(n+1) of it
	maxNesting = 200     // protected calls and coroutines inside one another
	maxSlots   = 1 << 18 // values on one thread's stack
	// PollSteps is the instructions, or like work in a library, between two polls.
	PollSteps = 1000
	// MaxResults bounds the values that one library call returns.
	MaxResults = 8000
)

// State is one interpreter. It serves one goroutine at a time.
type State struct {
	// Context is never done. gopher-lua asks before each instruction, which is
	// how a State counts them.
	context.Context

	// Poll is called now and then. An error ends the run, past any pcall.
	Poll func() error
	// Rest is Poll that first waits that long.
	Rest func(time.Duration) error
	// OnReset puts back, before each run, what a library lets a script change.
	OnReset func()
	// Globals is what scripts see, read-only, as their globals.
	Globals *lua.LTable
	// MaxMemory bounds the bytes that a run can reach. Join sets it.
	MaxMemory int

	env     *lua.LTable
	frozen  map[*lua.LTable]*lua.LTable // a read-only view's contents
	threads []*thread                   // by nesting
	running []*lua.LState
	enter   *lua.LFunction
	steps   int // until the next poll
	halt    error
	memory  gauge
	pool    *Pool
	random  rand48
	// builtins are its own functions, for the relays that it has adopted.
	builtins []lua.LGFunction
}

// thread runs the protected calls of one nesting. An error makes gopher-lua
// detach every upvalue of the thread, so a caller cannot share it.
type thread struct {
	*lua.LState
	failure *Error
	raise   func(*lua.LState)
}

// Error is a Lua error, with the place where it was raised.
type Error struct {
	Value  lua.LValue
	Source string
	Line   int
}

// New returns an interpreter with the standard libraries.
func New() *State {
	configure()
	s := &State{
		Context: context.Background(), Globals: NewTable(0, 48), OnReset: func() {},
		frozen: map[*lua.LTable]*lua.LTable{}, enter: Function(enter),
	}
	s.addThread(lua.NewState(options(0)))
	s.Globals.Metatable = Strict()
	s.env = s.Freeze(s.Globals)
	s.openLibraries()
	return s
}

func options(nesting int) lua.Options {
	return lua.Options{
		SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: maxCalls / (nesting + 1),
		RegistrySize: 256, RegistryGrowStep: 4096, RegistryMaxSize: maxSlots,
	}
}

// Of returns the interpreter that a thread belongs to.
func Of(l *lua.LState) *State { return l.Context().(*State) }

func (s *State) newThread() *lua.LState {
	main := s.threads[0]
	main.Options = options(len(s.running))
	l, _ := main.NewThread()
	l.SetContext(s)
	return l
}

func (s *State) addThread(l *lua.LState) {
	t := &thread{LState: l}
	t.raise = t.onError
	l.SetContext(s)
	s.threads = append(s.threads, t)
}

// Done counts an instruction.
func (s *State) Done() <-chan struct{} {
	s.Work(1)
	return nil
}

// Work counts steps that each cost about as much as an instruction.
func (s *State) Work(steps int) {
	if s.steps -= steps; s.steps < 0 {
		s.poll()
	}
}

func (s *State) poll() {
	if len(s.running) == 0 {
		return
	}
	if s.halt == nil {
		s.halt = s.pollHost()
	}
	if s.halt == nil && s.memory.due(s.MaxMemory, int(s.pool.total.Load())) {
		s.measure(0, 0)
	}
	if s.halt != nil {
		s.stop(s.halt)
	}
	s.steps = PollSteps
}

// stop ends the run. Whatever catches the error meets it again at its next step.
func (s *State) stop(reason error) {
	s.halt, s.steps = reason, 0
	Throw(s.running[len(s.running)-1], lua.LString(reason.Error()))
}

// Halted returns what ended a run from outside: Poll's error, or ErrMemory. The
// State is of no use after that.
func (s *State) Halted() error { return s.halt }

// Load makes a function of compiled source.
func (s *State) Load(chunk *lua.FunctionProto) *lua.LFunction {
	return &lua.LFunction{Env: s.env, Proto: chunk}
}

// Run calls a function and returns its first result. It comes between Join and Leave.
func (s *State) Run(fn *lua.LFunction, args ...lua.LValue) (lua.LValue, *Error) {
	if s.steps, s.random = PollSteps, (rand48{}); s.halt != nil {
		s.steps = 0
	}
	s.OnReset()
	t := s.threads[0]
	t.Push(s.enter)
	t.Push(fn)
	for _, arg := range args {
		t.Push(arg)
	}
	failure := s.protect(t)
	result := t.Get(1)
	t.SetTop(0)
	return result, failure
}

// protect calls what is on t's stack, and leaves the results there.
func (s *State) protect(t *thread) *Error {
	t.failure = nil
	s.running = append(s.running, t.LState)
	err := t.PCall(t.GetTop()-1, lua.MultRet, nil)
	s.running = s.running[:len(s.running)-1]
	if err != nil && t.failure == nil {
		return &Error{Value: lua.LString("stack overflow")} // there was no room to raise it
	}
	return t.failure
}

// enter is the first frame of a protected call. Only from inside one can the
// thread's way of raising errors be replaced.
func enter(l *lua.LState) int {
	s := Of(l)
	l.Panic = s.threads[len(s.running)-1].raise
	defer raisePanic(l)
	l.Call(l.GetTop()-1, lua.MultRet)
	return l.GetTop()
}

// raisePanic makes a Lua error of a panic, which is how gopher-lua reports a
// full call stack.
func raisePanic(l *lua.LState) {
	switch p := recover().(type) {
	case nil:
	case *lua.ApiError:
		panic(p)
	default:
		l.RaiseError("%s", strings.Replace(fmt.Sprint(p), "lua callstack", "stack", 1))
	}
}

// unwind has a trace so that gopher-lua does not build one.
var unwind = &lua.ApiError{Object: lua.LNil, StackTrace: "-"}

func (t *thread) onError(l *lua.LState) {
	failure := &Error{Value: reword(l.Get(-1))}
	for level := 0; level < 4 && failure.Line <= 0; level++ {
		failure.Source, failure.Line = position(l, level)
	}
	t.failure = failure
	panic(unwind)
}

// position returns where a caller is. The line is not positive for one in Go.
func position(l *lua.LState, level int) (source string, line int) {
	frame, ok := l.GetStack(level)
	if !ok {
		return "", 0
	}
	_, _ = l.GetInfo("Sl", frame, lua.LNil) // fails only for an unknown letter
	return frame.Source, frame.CurrentLine
}

// Throw raises a value as it is.
func Throw(l *lua.LState, value lua.LValue) { l.Error(value, 0) }

var wordings = []struct {
	theirs *regexp.Regexp
	ours   string
}{
	{regexp.MustCompile(`(?s)attempt to index a non-table object\((\w+)\) with key '.*'$`), "attempt to index a $1 value"},
	{regexp.MustCompile(`attempt to call a non-function object$`), "attempt to call a value that is not a function"},
	{regexp.MustCompile(`cannot perform \w+ operation between (?:number and (\w+)|(\w+) and \w+)$`), "attempt to perform arithmetic on a $1$2 value"},
	{regexp.MustCompile(`attempt to compare (?:(table) with table|(nil) with nil|(boolean) with boolean)$`), "attempt to compare two $1$2$3 values"},
	{regexp.MustCompile(`__unm undefined$`), "attempt to perform arithmetic on a value that is not a number"},
	{regexp.MustCompile(`registry overflow$`), "stack overflow"},
}

// reword puts gopher-lua's own errors in Lua's words.
func reword(value lua.LValue) lua.LValue {
	if text, ok := value.(lua.LString); ok && len(text) < 1024 {
		for _, w := range wordings {
			if w.theirs.MatchString(string(text)) {
				return lua.LString(w.theirs.ReplaceAllString(string(text), w.ours))
			}
		}
	}
	return value
}

// Protected calls the function at the bottom of l's stack with the rest of it,
// and leaves its results in their place.
func (s *State) Protected(l *lua.LState) *Error {
	s.checkNesting(l)
	for len(s.threads) <= len(s.running) {
		s.addThread(s.newThread())
	}
	t := s.threads[len(s.running)]
	t.SetTop(0)
	t.Push(s.enter)
	l.XMoveTo(t.LState, l.GetTop())
	failure := s.protect(t)
	if s.halt != nil {
		s.stop(s.halt)
	}
	t.XMoveTo(l, t.GetTop())
	return failure
}

func (s *State) checkNesting(l *lua.LState) {
	if len(s.running) >= maxNesting {
		Throw(l, lua.LString("C stack overflow"))
	}
}
