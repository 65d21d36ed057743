// Package lua is an interpreter of Lua 5.1: a compiler, a register machine, a
// collector and the standard libraries, less all that reaches outside. It counts
// the steps and the bytes of a run, which its Host can park or end at any time.
//
// A State owns its objects, and reuses them. So Go code may hold a Value only while
// the State can reach it, as from a stack, or if it has made that Value since it
// last called into Lua.
package lua

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	maxCalls = 20_000 // nested, in one coroutine
	// maxCallbacks bounds the calls from Go inside one another, as of metamethods,
	// and so the Go stack. maxProtected bounds the pcalls and coroutines among them.
	maxCallbacks = 16_000
	maxProtected = 200
	maxSlots     = 1 << 20 // values on one stack
	// MaxResults bounds the values that one library call returns.
	MaxResults = 8000
	// pollSteps is the instructions, or like work in a library, between two polls.
	pollSteps = 4000

	globalsSlot = 0
)

// Host is who runs a State. It is called on the goroutine that called Run, and may block.
type Host interface {
	// Poll is called every few thousand steps. An error ends the run, past any pcall.
	Poll() error
	// Allow says whether the run may hold size bytes from now on. Some may be garbage.
	Allow(size int) bool
	// Await is called if not, once the run is known to hold held bytes. It returns
	// when the run may take more, or with an error that ends it.
	Await(held, more int) error
}

// State is one interpreter. It serves one goroutine at a time.
type State struct {
	callStack // of the coroutine that runs
	// steps are left until the next poll. A loop is charged its length for each round,
	// and a function its length for each call.
	steps int
	// due asks for a safe point.
	due bool
	// escaped means that something made in this run may be needed after it.
	escaped bool
	globals *Table
	account

	tables   slab[Table]
	closures slab[closure]
	texts    slab[text]
	upvalues slab[upvalue]
	threads  slab[thread]

	// Host must be set before the first Run.
	Host Host

	names       []Value
	nameCount   int
	kept        []Value
	held        Value // while the stack grows for it
	collections int
	buffers     []*Buffer
	building    int // buffers in use

	running              *thread // nil for the main one
	callbacks, protected int
	handlers             int // of errors, that are running
	// throwing is set while a panic carries thrown, or else halt.
	throwing bool
	thrown   Value
	halt     error

	stringMeta *Table
	random     rand48
	tuning     [2]int // what collectgarbage was last told
	moving     [warmNodes / 2]node
}

// The metamethods. Those of arithmetic are in the order of their opcodes.
const (
	eventAdd   = iota
	eventIndex = iota + opNeg - opAdd
	eventNewIndex
	eventCall
	eventConcat
	eventLen
	eventEq
	eventLt
	eventLe
	eventMode
	eventToString
	eventMetatable
	// firstTypeName is where the names of the types follow.
	firstTypeName
)

var eventNames = append([]string{
	"__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm", "__index", "__newindex", "__call", "__concat",
	"__len", "__eq", "__lt", "__le", "__mode", "__tostring", "__metatable",
}, typeNames[:]...)

// events are the first names of every State.
var events = func() (names [int(firstTypeName) + len(typeNames)]Value) {
	for i, name := range eventNames {
		names[i] = nameOf(uint32(i), hashOf([]byte(name)))
	}
	return names
}()

// Template is the libraries that States start with. They share its objects.
type Template struct{ state *State }

// NewTemplate opens the standard libraries, and has install add to the globals. All
// tables are frozen after that. Its functions must keep what they change in the Host.
func NewTemplate(install func(s *State, globals *Table)) *Template {
	s := &State{names: make([]Value, 64)}
	s.account = account{limit: MaxMemory, granted: MaxMemory, threshold: MaxMemory, ceiling: MaxMemory}
	for _, name := range eventNames {
		s.Name([]byte(name))
	}
	s.globals = s.NewTable(0, 0)
	s.openLibraries()
	install(s, s.globals)
	for _, slot := range s.texts.young {
		s.intern(object(tagText, slot))
	}
	for _, t := range s.tables.items {
		t.Freeze()
	}
	s.texts.seal()
	s.tables.seal()
	s.closures.seal()
	return &Template{s}
}

// New returns a State.
func (t *Template) New(host Host) *State {
	from := t.state
	s := &State{
		Host: host, callStack: newCallStack(), stringMeta: from.stringMeta,
		texts: from.texts.clone(), tables: from.tables.clone(), closures: from.closures.clone(),
		names: slices.Clone(from.names), nameCount: from.nameCount,
	}
	globals := *from.globals
	globals.nodes = slices.Clone(globals.nodes)
	s.tables.items = slices.Clone(s.tables.items)
	s.globals, s.tables.items[globalsSlot] = &globals, &globals
	return s
}

// SetGlobal sets a global for the run, although scripts cannot. An object must
// be replaced before the next run.
func (s *State) SetGlobal(name, value Value) {
	if i := s.globals.find(name); i >= 0 {
		s.globals.nodes[i].value = value
	} else if !s.globals.insert(name, value) {
		s.rehash(s.globals, name)
		s.globals.put(name, value)
	}
}

// SwapGlobals changes the globals of all functions to a table of the Template's,
// and returns the former one.
func (s *State) SwapGlobals(globals Value) Value {
	former := s.globals.self
	s.globals = s.Table(globals)
	return former
}

// Failure is what ended a run.
type Failure struct {
	// Halt is the Host's error, or ErrMemory. If it is nil, the script has raised Value.
	Halt  error
	Value Value
	// Source and Line are those of the innermost Lua function. Line is 0 if none was running.
	Source string
	Line   int
}

// Run calls body, which may use the State, within limit bytes. Above allowance it
// asks the Host for them. Reset must follow, and ends the life of the run's values.
func (s *State) Run(allowance, limit int, body func()) *Failure {
	s.steps, s.halt, s.random, s.tuning = pollSteps, nil, rand48{}, [2]int{200, 200}
	s.allowance, s.granted, s.limit = allowance, allowance, min(limit, MaxMemory)
	// The garbage of runs whose values escaped adds up, so a run does not raise the threshold.
	former := cmp.Or(s.threshold, math.MaxInt)
	s.setThreshold()
	s.threshold = min(s.threshold, former)
	s.setCeiling()
	bottom := s.frame
	ok := s.try(true, func() {
		if body(); s.escaped && s.used > 2*s.settled+4*leastGarbage {
			s.top = 0
			s.unpin()
			s.collect(true) // or an idle State would hold all that
		}
	})
	if ok {
		s.top = 0
		return nil
	}
	failure := &Failure{Halt: s.halt, Value: s.thrown}
	for f := s.frame; f != nil && failure.Line == 0; f = f.caller {
		if f.proto != nil {
			failure.Source, failure.Line = f.proto.source, f.line()
		}
	}
	for s.running != nil {
		s.leave(dead)
	}
	s.unwind(checkpoint{frame: bottom})
	return failure
}

// try reports whether body returns. After an error the calls that it was in are
// still on the stack.
func (s *State) try(outermost bool, body func()) (ok bool) {
	defer func() {
		if !ok && s.throwing && (outermost || s.halt == nil) {
			s.throwing = false
			_ = recover()
		}
	}()
	body()
	return true
}

// checkpoint is what to go back to after an error.
type checkpoint struct {
	frame                                         *frame
	top, callbacks, protected, handlers, building int
}

func (s *State) checkpoint(top int) checkpoint {
	return checkpoint{s.frame, top, s.callbacks, s.protected, s.handlers, s.building}
}

func (s *State) unwind(to checkpoint) {
	s.closeUpvalues(to.top)
	s.abandonBuffers(to.building)
	s.frame, s.top, s.callbacks, s.protected, s.handlers = to.frame, to.top, to.callbacks, to.protected, to.handlers
}

// Work counts steps that each cost about as much as an instruction.
func (s *State) Work(steps int) {
	if s.steps -= steps; s.steps < 0 {
		s.poll()
	}
}

func (s *State) poll() {
	s.steps, s.due = pollSteps, true
	if err := s.Host.Poll(); err != nil {
		s.Halt(err)
	}
}

// unwinding is the value of the panics that try recovers.
type unwinding struct{}

// Halt ends the run, past any pcall.
func (s *State) Halt(reason error) {
	s.halt, s.throwing = reason, true
	panic(unwinding{})
}

// Throw raises a value as it is.
func (s *State) Throw(v Value) {
	s.thrown, s.throwing = v, true
	panic(unwinding{})
}

// Fail raises an error, after the place of the running function's caller if that is Lua code.
func (s *State) Fail(format string, args ...any) {
	s.Throw(s.Text(s.where(1) + fmt.Sprintf(format, args...)))
}

// raise is Fail for the machine's own errors, which give the place of the running function.
func (s *State) raise(message string) { s.Throw(s.Text(s.where(0) + message)) }

// where spells the place of the function so many calls out. Tail calls count, but have no place.
func (s *State) where(level int) string {
	f := s.frame
	for ; level > 0 && f != nil; f = f.caller {
		level -= 1 + f.tailCalls
	}
	if level < 0 || f == nil || f.proto == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", shortName(f.proto.source, runtimeNameSize), f.line())
}
