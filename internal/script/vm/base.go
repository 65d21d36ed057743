package vm

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func baseLibrary() Library {
	return Library{
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall,
		"getmetatable": getMetatable, "setmetatable": setMetatable,
		"next": next, "pairs": pairs, "ipairs": ipairs, "select": selectArguments, "unpack": unpack,
		"tonumber": toNumber, "tostring": toString, "loadstring": loadString, "load": load,
		"collectgarbage": collectGarbage,
		"gcinfo":         func(l *lua.LState) int { return ReturnNumber(l, Of(l).kilobytes()) },
		"type":           func(l *lua.LState) int { return Return(l, typeNames[AnyArg(l, 1).Type()]) },
		"rawequal":       func(l *lua.LState) int { return Return(l, lua.LBool(AnyArg(l, 1) == AnyArg(l, 2))) },
		"rawget":         func(l *lua.LState) int { return Return(l, readableArg(l, 1).RawGet(AnyArg(l, 2))) },
		"rawset": func(l *lua.LState) int {
			l.RawSet(writableArg(l, 1), AnyArg(l, 2), AnyArg(l, 3))
			return Return(l, l.Get(1))
		},
	}
}

var typeNames = func() (names [lua.LTChannel]lua.LValue) {
	for t := range lua.LTChannel {
		names[t] = lua.LString(t.String())
	}
	return names
}()

func assert(l *lua.LState) int {
	if lua.LVAsBool(AnyArg(l, 1)) {
		return l.GetTop()
	}
	if l.Get(2) == lua.LNil {
		Fail(l, "assertion failed!")
	}
	Fail(l, "%s", StringArg(l, 2))
	return 0
}

func raise(l *lua.LState) int {
	value, level := l.Get(1), OptionalInt(l, 2, 1)
	if text, ok := ToString(value); ok && level > 0 {
		Of(l).Reserve(len(text))
		value = lua.LString(where(l, level) + text)
	}
	Throw(l, value)
	return 0
}

// pcall gives the text of an error reply, as Redis's does, in place of its table.
func pcall(l *lua.LState) int {
	AnyArg(l, 1)
	failure := Of(l).Protected(l)
	l.Insert(lua.LBool(failure == nil), 1)
	if failure != nil {
		if t, ok := failure.Value.(*lua.LTable); ok && lua.LVCanConvToString(t.RawGetString("err")) {
			failure.Value = t.RawGetString("err")
		}
		l.Push(failure.Value)
	}
	return l.GetTop()
}

func xpcall(l *lua.LState) int {
	handler := AnyArg(l, 2)
	l.SetTop(1)
	failure := Of(l).Protected(l)
	if failure != nil {
		l.Push(handler)
		l.Push(failure.Value)
		if Of(l).Protected(l) != nil {
			l.Push(lua.LString("error in error handling"))
		}
		l.SetTop(1)
	}
	l.Insert(lua.LBool(failure == nil), 1)
	return l.GetTop()
}

func getMetatable(l *lua.LState) int {
	if t, ok := AnyArg(l, 1).(*lua.LTable); ok && Of(l).Contents(t) != t {
		return Return(l, lua.LNil)
	}
	return Return(l, l.GetMetatable(l.Get(1)))
}

func setMetatable(l *lua.LState) int {
	t, meta := writableArg(l, 1), l.Get(2)
	if l.GetTop() < 2 || meta != lua.LNil && meta.Type() != lua.LTTable {
		BadArgument(l, 2, "nil or table expected")
	}
	if l.GetMetaField(t, "__metatable") != lua.LNil {
		Fail(l, "cannot change a protected metatable")
	}
	t.Metatable = meta
	return Return(l, t)
}

func next(l *lua.LState) int {
	t, key := readableArg(l, 1), l.Get(2)
	// Past the end of an array that has shrunk, Next would skip a field.
	if i, ok := key.(lua.LNumber); ok && isArrayIndex(i) && t.RawGet(key) == lua.LNil && int(i) > t.Len() {
		if key = lua.LNil; t.Len() > 0 {
			key = lua.LNumber(t.Len())
		}
	}
	key, value := t.Next(key)
	if l.Push(key); key == lua.LNil {
		return 1
	}
	l.Push(value)
	return 2
}

var (
	nextField   = Function(next)
	nextElement = Function(func(l *lua.LState) int {
		i := IntArg(l, 2) + 1
		value := At(tableArg(l, 1), i)
		if value == lua.LNil {
			return 0
		}
		l.Push(Number(float64(i)))
		l.Push(value)
		return 2
	})
)

func pairs(l *lua.LState) int  { return iterate(l, nextField, lua.LNil) }
func ipairs(l *lua.LState) int { return iterate(l, nextElement, lua.LNumber(0)) }

func iterate(l *lua.LState, step *lua.LFunction, start lua.LValue) int {
	t := tableArg(l, 1)
	l.Push(step)
	l.Push(t)
	l.Push(start)
	return 3
}

func selectArguments(l *lua.LState) int {
	top := l.GetTop()
	if s, ok := l.Get(1).(lua.LString); ok && strings.HasPrefix(string(s), "#") {
		return ReturnNumber(l, top-1)
	}
	i := IntArg(l, 1)
	if i < 0 {
		i += top
	}
	if i < 1 {
		BadArgument(l, 1, "index out of range")
	}
	return top - min(i, top)
}

func unpack(l *lua.LState) int {
	t := tableArg(l, 1)
	first, last := OptionalInt(l, 2, 1), OptionalInt(l, 3, Length(t))
	count := max(last-first+1, 0)
	if count+l.GetTop() > MaxResults {
		Fail(l, "too many results to unpack")
	}
	Of(l).Work(count)
	for i := first; i <= last; i++ {
		l.Push(At(t, i))
	}
	return count
}

func toNumber(l *lua.LState) int {
	base := OptionalInt(l, 2, 10)
	if base == 10 {
		if n, ok := ToNumber(AnyArg(l, 1)); ok {
			return ReturnNumber(l, n)
		}
		return Return(l, lua.LNil)
	}
	digits := strings.ToLower(strings.Trim(StringArg(l, 1), spaces))
	if base < 2 || base > 36 {
		BadArgument(l, 2, "base out of range")
	}
	digits, negative := strings.CutPrefix(strings.TrimPrefix(digits, "+"), "-")
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil && n == 0 { // past the range, n is the largest, as in C
		return Return(l, lua.LNil)
	}
	if negative {
		n = -n
	}
	return ReturnNumber(l, float64(n))
}

func toString(l *lua.LState) int {
	value := AnyArg(l, 1)
	if text, ok := ToString(value); ok {
		return ReturnString(l, text)
	}
	if method := l.GetMetaField(value, "__tostring"); method != lua.LNil {
		return Return(l, call(l, method, value))
	}
	return ReturnString(l, value.String())
}

func loadString(l *lua.LState) int {
	source := StringArg(l, 1)
	return loadChunk(l, source, source)
}

func load(l *lua.LState) int {
	if l.Get(1).Type() != lua.LTFunction {
		badType(l, 1, "function")
	}
	var source []byte
	for len(source) <= maxSource {
		piece, _ := ToString(call(l, l.Get(1)))
		if piece == "" {
			break
		}
		source = append(source, piece...)
	}
	return loadChunk(l, string(source), "=(load)")
}

func loadChunk(l *lua.LState, source, name string) int {
	if l.Get(2) != lua.LNil {
		name = StringArg(l, 2)
	}
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		name = name[1:min(len(name), 60)]
	} else if line, _, more := strings.Cut(name, "\n"); more || len(line) > 43 {
		name = `[string "` + line[:min(len(line), 43)] + `..."]`
	} else {
		name = `[string "` + line + `"]`
	}
	Of(l).Work(100 + len(source))
	chunk, err := Compile(source, name)
	if err != nil {
		l.Push(lua.LNil)
		l.Push(lua.LString(err.Error()))
		return 2
	}
	return Return(l, Of(l).Load(chunk))
}

// collectGarbage leaves collecting to Go, whose heap is the whole server's.
func collectGarbage(l *lua.LState) int {
	option := "collect"
	if l.Get(1) != lua.LNil {
		option = StringArg(l, 1)
	}
	switch option {
	case "count":
		return ReturnNumber(l, Of(l).kilobytes())
	case "step":
		return Return(l, lua.LTrue)
	case "collect", "stop", "restart", "setpause", "setstepmul":
	default:
		BadArgument(l, 1, "invalid option '"+option+"'")
	}
	return ReturnNumber(l, 0)
}

func (s *State) kilobytes() int {
	if s.halt == nil {
		s.measure(0, 0)
	}
	s.poll()
	return s.memory.held >> 10
}
