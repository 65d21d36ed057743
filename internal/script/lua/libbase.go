package lua

import (
	"fmt"
	"strconv"
	"strings"
)

func (s *State) openLibraries() {
	g := s.AddLibrary(s.globals, Library{
		"assert": assert, "error": raiseError, "pcall": ProtectedCall, "xpcall": handledCall,
		"getmetatable": getMetatable, "setmetatable": setMetatable, "select": selectArguments, "unpack": unpack,
		"tonumber": toNumber, "tostring": toString, "loadstring": loadString, "load": load, "collectgarbage": collectGarbage,
		"gcinfo":   func(s *State) int { return s.Return(Int(s.used >> 10)) },
		"type":     func(s *State) int { return s.Return(events[int(firstTypeName)+int(s.AnyArg(1).Type())]) },
		"rawequal": func(s *State) int { return s.Return(Bool(s.rawEqual(s.AnyArg(1), s.AnyArg(2)))) },
		"rawget":   func(s *State) int { return s.Return(s.RawGet(s.tableArg(1), s.AnyArg(2))) },
		"rawset": func(s *State) int {
			s.RawSet(s.tableArg(1), s.AnyArg(2), s.AnyArg(3))
			return s.Return(s.Arg(1))
		},
	})
	s.SetField(g, "next", s.iterator(next, overPairs))
	s.SetField(g, "pairs", s.bind(startLoop, s.iterator(next, overPairs), Nil))
	s.SetField(g, "ipairs", s.bind(startLoop, s.iterator(nextElement, overElements), Int(0)))
	s.SetField(g, "_G", g.self)
	s.SetField(g, "_VERSION", s.Text("Lua 5.1"))
	s.SetField(g, "table", s.NewLibrary(tableLibrary).self)
	s.SetField(g, "math", s.mathTable().self)
	s.SetField(g, "os", s.NewLibrary(osLibrary).self)
	s.SetField(g, "coroutine", s.NewLibrary(coroutineLibrary).self)

	library := s.NewLibrary(stringLibrary).self
	s.SetField(g, "string", library)
	s.stringMeta = s.NewTable(0, 1)
	s.RawSet(s.stringMeta, events[eventIndex], library)
}

func (s *State) iterator(native Native, kind iterator) Value {
	v := s.Function(native)
	s.closures.items[v.slot()].iterator = kind
	return v
}

func assert(s *State) int {
	if !s.AnyArg(1).Truthy() {
		s.Fail("%s", cString(s.optionalString(2, "assertion failed!")))
	}
	return s.Top()
}

func raiseError(s *State) int {
	value, level := s.Arg(1), s.OptionalInt(2, 1)
	if value.isText() && level > 0 {
		value = s.join([]Value{s.Text(s.where(level)), value})
	}
	s.Throw(value)
	return 0
}

// ProtectedCall is pcall. It leaves only its results on the stack.
func ProtectedCall(s *State) int {
	s.AnyArg(1)
	s.insert(s.frame.base, True)
	if !s.protect(s.frame.base+1, nil) {
		s.SetArg(1, False)
	}
	return s.Top()
}

func handledCall(s *State) int {
	handler := s.AnyArg(2)
	s.SetTop(2)
	s.SetArg(2, s.Arg(1))
	s.SetArg(1, handler)
	s.SetArg(1, Bool(s.protect(s.frame.base+1, &handler)))
	return s.Top()
}

func getMetatable(s *State) int {
	meta := s.metatable(s.AnyArg(1))
	if meta == nil {
		return s.Return(Nil)
	} else if mask := meta.Field(events[eventMetatable]); mask != Nil {
		return s.Return(mask)
	}
	return s.Return(meta.self)
}

func setMetatable(s *State) int {
	t, meta := s.tableArg(1), s.Arg(2)
	if s.Top() < 2 || meta != Nil && meta.tag() != tagTable {
		s.BadArgument(2, "nil or table expected")
	}
	if s.metamethod(t.self, eventMetatable) != Nil {
		s.Fail("cannot change a protected metatable")
	}
	s.admit(t, meta)
	t.meta = s.Table(meta)
	return s.Return(t.self)
}

func next(s *State) int {
	key, value := s.next(s.tableArg(1), s.Arg(2))
	if s.Push(key); key == Nil {
		return 1
	}
	return 1 + s.Return(value)
}

func nextElement(s *State) int {
	i := s.IntArg(2) + 1
	value := s.tableArg(1).At(i)
	if value == Nil {
		return 0
	}
	return s.Return(Int(i)) + s.Return(value)
}

// startLoop is pairs and ipairs, which are bound to their iterators and first keys.
func startLoop(s *State) int {
	t, bound := s.tableArg(1), &s.frame.fn.bound
	return s.Return(bound[0]) + s.Return(t.self) + s.Return(bound[1])
}

func selectArguments(s *State) int {
	top := s.Top()
	if v := s.Arg(1); v.IsString() && byteAt(s.Bytes(v), 0) == '#' {
		return s.Return(Int(top - 1))
	}
	i := s.IntArg(1)
	if i < 0 {
		i += top
	}
	if i < 1 {
		s.BadArgument(1, "index out of range")
	}
	return top - min(i, top)
}

func unpack(s *State) int {
	t := s.tableArg(1)
	first, last := s.OptionalInt(2, 1), s.OptionalInt(3, t.Len())
	count := max(last-first+1, 0)
	if count+s.Top() > MaxResults {
		s.Fail("too many results to unpack")
	}
	s.Work(count)
	for i := first; i <= last; i++ {
		s.Push(t.At(i))
	}
	return count
}

func toNumber(s *State) int {
	base := s.OptionalInt(2, 10)
	if base == 10 {
		if n, ok := s.ToNumber(s.AnyArg(1)); ok {
			return s.Return(number(n))
		}
		return s.Return(Nil)
	}
	digits := strings.ToLower(strings.Trim(string(cString(s.StringArg(1))), spaces))
	if s.Work(len(digits) / 4); base < 2 || base > 36 {
		s.BadArgument(2, "base out of range")
	}
	digits, negative := strings.CutPrefix(digits, "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil && n == 0 { // past the range, n is the largest, as in C
		return s.Return(Nil)
	}
	if negative {
		n = -n
	}
	return s.Return(number(float64(n)))
}

func toString(s *State) int {
	value := s.AnyArg(1)
	if value.isText() {
		return s.Return(s.ToString(value))
	} else if method := s.metamethod(value, eventToString); method != Nil {
		return s.Return(s.call(method, value))
	}
	return s.Return(s.Text(s.Describe(value)))
}

// Describe spells a value as tostring does without a metamethod. It does not use the State's memory.
func (s *State) Describe(v Value) string {
	switch {
	case v.IsString():
		return string(s.Bytes(v))
	case v.IsNumber():
		return string(AppendNumber(nil, v.Float()))
	case v.isObject():
		return fmt.Sprintf("%s: %#x", v.Type(), v.tag()<<44|uint64(v.slot())<<4)
	}
	return [...]string{Nil: "nil", False: "false", True: "true", Null: "userdata: (nil)"}[v]
}

func loadString(s *State) int {
	source := s.StringArg(1)
	if s.Arg(2) == Nil {
		return s.loadChunk(source, source)
	}
	return s.loadChunk(source, s.StringArg(2))
}

func load(s *State) int {
	name, reader := s.optionalString(2, "=(load)"), s.functionArg(1)
	s.SetTop(2)
	source := s.NewBuffer()
	for len(source.Bytes) <= MaxSource {
		if s.Push(reader); !s.protect(s.top-1, nil) {
			source.Value()
			s.insert(s.top-1, Nil)
			return 2
		}
		piece, size := s.Arg(3), len(source.Bytes)
		if !source.add(piece) && piece != Nil {
			source.Value()
			return s.Return(Nil) + s.Return(s.Text(s.where(1)+"reader function must return a string"))
		}
		if s.SetTop(2); len(source.Bytes) == size {
			break
		}
	}
	s.Push(source.Value())
	return s.loadChunk(s.StringArg(s.Top()), name)
}

// compilerSize bounds what the compiler holds for each byte of source.
const compilerSize = 64

func (s *State) loadChunk(source, name []byte) int {
	source = source[:min(len(source), MaxSource+1)]
	s.Reserve(min(len(source)*compilerSize, s.limit/4))
	chunk, err := compile(string(source), string(name[:min(len(name), 1024)]), func() { s.Work(20) })
	if err != nil {
		return s.Return(Nil) + s.Return(s.Text(err.Error()))
	}
	return s.Return(s.Load(chunk))
}

// collectGarbage accepts the settings of Lua's collector, but they change nothing.
func collectGarbage(s *State) int {
	option, setting := string(s.optionalString(1, "collect")), s.OptionalInt(2, 0)
	switch option {
	case "count":
		return s.Return(number(float64(s.used) / 1024))
	case "collect", "step":
		s.unpin()
		if s.collect(true); option == "step" {
			return s.Return(True)
		}
	case "setpause", "setstepmul":
		former := &s.tuning[truth(option == "setpause")]
		setting, *former = *former, setting
		return s.Return(Int(setting))
	case "stop", "restart":
	default:
		s.BadArgument(1, "invalid option '"+option+"'")
	}
	return s.Return(Int(0))
}
