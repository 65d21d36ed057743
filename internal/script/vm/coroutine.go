package vm

import (
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// coroutines are gopher-lua's own functions, which reach into a thread.
var coroutines = sync.OnceValue(func() Library {
	l, stock := lua.NewState(options(0)), Library{}
	lua.OpenCoroutine(l)
	l.CheckTable(-1).ForEach(func(name, fn lua.LValue) { stock[name.String()] = fn.(*lua.LFunction).GFunction })
	return stock
})

// yieldChunk wraps gopher-lua's yield, which leaves garbage for the results that a
// caller wants and resume does not give.
var yieldChunk = sync.OnceValue(func() *lua.FunctionProto {
	chunk, err := Compile(`local yield, list = ... return function(...) return list(yield(...)) end`, "coroutine.yield")
	if err != nil {
		panic(err)
	}
	return chunk
})

func (s *State) coroutineTable() *lua.LTable {
	t := Library{
		"create": createCoroutine, "resume": resume, "wrap": wrap, "status": coroutines()["status"], "running": runningCoroutine,
	}.Table()
	yield, _ := s.Run(s.Load(yieldChunk()), Function(coroutines()["yield"]), operators["list"])
	t.RawSetString("yield", yield)
	return t
}

// coroutineCalls bounds the nested calls of a coroutine, which may be resumed at
// any nesting.
const coroutineCalls = 400

func createCoroutine(l *lua.LState) int {
	if fn, ok := l.Get(1).(*lua.LFunction); !ok || fn.IsG {
		BadArgument(l, 1, "Lua function expected")
	}
	s := Of(l)
	s.Reserve(threadSize)
	l.Options.CallStackSize = coroutineCalls
	coroutines()["create"](l)
	l.CheckThread(-1).SetContext(s)
	return 1
}

func resume(l *lua.LState) int {
	s := Of(l)
	co, ok := l.Get(1).(*lua.LState)
	if !ok {
		BadArgument(l, 1, "coroutine expected")
	}
	if co.Dead || co.Parent != nil {
		l.Push(lua.LFalse)
		l.Push(lua.LString("cannot resume " + l.Status(co) + " coroutine"))
		return 2
	}
	s.checkNesting(l)
	nesting := len(s.running)
	s.running = append(s.running, co)
	defer func() { s.running = s.running[:nesting] }()
	results := coroutines()["resume"](l)
	if s.halt != nil {
		Throw(l, lua.LString(s.halt.Error()))
	}
	return results
}

func wrap(l *lua.LState) int {
	createCoroutine(l)
	return Return(l, l.NewClosure(func(l *lua.LState) int {
		l.Insert(l.Get(lua.UpvalueIndex(1)), 1)
		results := resume(l)
		if l.Get(-results) == lua.LFalse {
			Throw(l, l.Get(-1))
		}
		return results - 1
	}, l.Get(-1)))
}

func runningCoroutine(l *lua.LState) int {
	running := Of(l).running
	for i := len(running) - 1; i > 0; i-- {
		if running[i].Parent != nil {
			return Return(l, running[i])
		}
	}
	return Return(l, lua.LNil)
}
