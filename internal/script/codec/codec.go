// Package codec has the Lua libraries that Redis adds for turning values into
// bytes and back: cjson, cmsgpack, struct and bit.
package codec

import "shoal/internal/script/lua"

// maxDepth bounds the nesting of JSON and of MessagePack.
const maxDepth = 1000

// Install adds the libraries to the globals. settings finds a State's own.
func Install(s *lua.State, globals *lua.Table, settings func(*lua.State) *Settings) {
	s.SetField(globals, "cjson", jsonTable(s, settings).Value())
	s.SetField(globals, "cmsgpack", named(s, s.NewLibrary(msgpackLibrary), "cmsgpack", "lua-cmsgpack 0.4.0").Value())
	s.SetField(globals, "struct", s.NewLibrary(structLibrary).Value())
	s.SetField(globals, "bit", s.NewLibrary(bitLibrary).Value())
}

func named(s *lua.State, library *lua.Table, name, version string) *lua.Table {
	s.SetField(library, "_NAME", s.Text(name))
	s.SetField(library, "_VERSION", s.Text(version))
	return library
}

// arrayShape counts a table's entries and returns its largest key, if all are
// positive integers. Otherwise it returns 0 and -1.
func arrayShape(s *lua.State, t *lua.Table) (entries, largest int) {
	cursor, key, _ := t.Next(0)
	for ; key != lua.Nil; cursor, key, _ = t.Next(cursor) {
		n := key.Float()
		if !(n >= 1) || float64(lua.Integer(n)) != n {
			entries, largest = 0, -1
			break
		}
		entries, largest = entries+1, max(largest, int(n))
	}
	s.Work(cursor / 2)
	return entries, largest
}
