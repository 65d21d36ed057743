package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

const readOnly = "Attempt to modify a readonly table"

var refuseWrite = Function(func(l *lua.LState) int {
	Fail(l, readOnly)
	return 0
})

// Freeze returns a view of t that scripts can read and not change.
func (s *State) Freeze(t *lua.LTable) *lua.LTable {
	view, meta := NewTable(0, 0), Field("__index", t)
	meta.RawSetString("__newindex", refuseWrite)
	view.Metatable = meta
	s.frozen[view] = t
	return view
}

// Contents returns the table behind a read-only view, or else t.
func (s *State) Contents(t *lua.LTable) *lua.LTable {
	if t.Metatable != lua.LNil {
		if contents, ok := s.frozen[t]; ok {
			return contents
		}
	}
	return t
}

// Install makes a library a read-only global.
func (s *State) Install(name string, library *lua.LTable) {
	s.Globals.RawSetString(name, s.Freeze(library))
}

// SetsGlobals says whether code assigns to a global. Code that does not may have
// Globals itself as its environment, to which it can get no reference.
func SetsGlobals(p *lua.FunctionProto) bool {
	return slices.ContainsFunc(p.Code, func(word uint32) bool { return instruction(word).opcode() == lua.OP_SETGLOBAL }) ||
		slices.ContainsFunc(p.FunctionPrototypes, SetsGlobals)
}

// SwapGlobals changes the globals of all functions, and returns the former ones.
func (s *State) SwapGlobals(globals *lua.LTable) *lua.LTable {
	former := s.Globals
	s.Globals, s.frozen[s.env] = globals, globals
	s.env.Metatable.(*lua.LTable).RawSetString("__index", globals)
	return former
}

// Strict returns a metatable that makes it an error to read a missing name.
func Strict() *lua.LTable {
	return Field("__index", Function(func(l *lua.LState) int {
		Fail(l, "Script attempted to access nonexistent global variable '%s'", StringArg(l, 2))
		return 0
	}))
}

func readableArg(l *lua.LState, n int) *lua.LTable { return Of(l).Contents(tableArg(l, n)) }

func writableArg(l *lua.LState, n int) *lua.LTable {
	t := tableArg(l, n)
	if Of(l).Contents(t) != t {
		Throw(l, lua.LString(readOnly))
	}
	return t
}

func (s *State) openLibraries() {
	baseLibrary().AddTo(s.Globals)
	s.Globals.RawSetString("_G", s.env)
	s.Globals.RawSetString("_VERSION", lua.LString("Lua 5.1"))
	s.Install("table", tableLibrary.Table())
	s.Install("math", mathTable())
	s.Install("os", osLibrary.Table())
	s.Install("coroutine", s.coroutineTable())

	strings := stringLibrary.Table()
	s.Install("string", strings)
	meta := stringArithmetic.AddTo(Field("__index", strings))
	meta.RawSetString("__metatable", s.Freeze(Field("__index", s.Globals.RawGetString("string"))))
	s.threads[0].SetMetatable(lua.LString(""), meta)
}
