// Package codec has the Lua libraries that Redis adds for turning values into
// bytes and back: cjson, cmsgpack, struct and bit.
package codec

import (
	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
)

// maxDepth bounds the nesting of JSON and of MessagePack.
const maxDepth = 1000

// Install adds the libraries to an interpreter's globals.
func Install(s *vm.State) {
	null := &lua.LUserData{Metatable: vm.Field("__tostring", vm.Function(func(l *lua.LState) int {
		return vm.ReturnString(l, "userdata: (nil)")
	}))}
	null.Metatable.(*lua.LTable).RawSetString("__metatable", lua.LFalse)

	shared := newJSON(null)
	s.OnReset = func() { shared.settings = defaultSettings }
	s.Install("cjson", shared.table())
	s.Install("cmsgpack", named(msgpackLibrary.Table(), "cmsgpack", "lua-cmsgpack 0.4.0"))
	s.Install("struct", structLibrary.Table())
	s.Install("bit", bitLibrary.Table())
}

func named(library *lua.LTable, name, version string) *lua.LTable {
	library.RawSetString("_NAME", lua.LString(name))
	library.RawSetString("_VERSION", lua.LString(version))
	return library
}

// shape counts a table's entries, and returns its largest key if all are positive
// integers, or else -1.
func shape(t *lua.LTable) (entries, largest int) {
	for key, _ := t.Next(lua.LNil); key != lua.LNil; key, _ = t.Next(key) {
		entries++
		if n, _ := key.(lua.LNumber); n < 1 || lua.LNumber(vm.Integer(float64(n))) != n {
			largest = -1
		} else if largest >= 0 {
			largest = max(largest, int(n))
		}
	}
	return entries, largest
}

// tally counts what a decoder makes against the memory limit, since the script
// cannot reach any of it until all is made.
type tally struct {
	state *vm.State
	size  int
}

// What decoded values cost, roughly, in bytes.
const valueSize, tableSize = 96, 256

func (t *tally) add(size int) {
	t.state.Grow(t.size, size)
	t.size += size
}

func (t *tally) table(elements, fields int) *lua.LTable {
	t.add(tableSize)
	return vm.NewTable(elements, fields)
}
