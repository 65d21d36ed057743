package vm

import (
	"sort"

	lua "github.com/yuin/gopher-lua"
)

var tableLibrary = Library{
	"concat": joinElements, "insert": insert, "remove": remove, "sort": sortElements, "maxn": largestIndex,
	"getn": func(l *lua.LState) int { return ReturnNumber(l, Length(tableArg(l, 1))) },
	"foreach": func(l *lua.LState) int {
		t := readableArg(l, 1)
		for key, value := t.Next(lua.LNil); key != lua.LNil; key, value = t.Next(key) {
			if result := call(l, l.Get(2), key, value); result != lua.LNil {
				return Return(l, result)
			}
		}
		return 0
	},
	"foreachi": func(l *lua.LState) int {
		t := tableArg(l, 1)
		for i := range Length(t) {
			Of(l).Work(1)
			if result := call(l, l.Get(2), lua.LNumber(i+1), At(t, i+1)); result != lua.LNil {
				return Return(l, result)
			}
		}
		return 0
	},
}

func joinElements(l *lua.LState) int {
	t, separator := tableArg(l, 1), ""
	if l.Get(2) != lua.LNil {
		separator = StringArg(l, 2)
	}
	out := NewBuffer(l)
	for i, last := OptionalInt(l, 3, 1), OptionalInt(l, 4, Length(t)); i <= last; i++ {
		element, ok := ToString(At(t, i))
		if !ok {
			Fail(l, "invalid value (%s) at index %d in table for 'concat'", At(t, i).Type(), i)
		}
		if out.Add(element); i < last {
			out.Add(separator)
		}
	}
	return ReturnString(l, out.String())
}

func insert(l *lua.LState) int {
	t := writableArg(l, 1)
	place := Length(t) + 1
	switch l.GetTop() {
	case 2:
	case 3:
		end := place
		place = IntArg(l, 2)
		for s, i := Of(l), end; i > place; i-- {
			s.Work(1)
			t.RawSetInt(i, At(t, i-1))
		}
	default:
		Fail(l, "wrong number of arguments to 'insert'")
	}
	t.RawSetInt(place, l.Get(-1))
	return 0
}

func remove(l *lua.LState) int {
	t := writableArg(l, 1)
	last := Length(t)
	place := OptionalInt(l, 2, last)
	if place < 1 || place > last {
		return 0
	}
	l.Push(At(t, place))
	for s, i := Of(l), place; i < last; i++ {
		s.Work(1)
		t.RawSetInt(i, At(t, i+1))
	}
	if last == t.Len() {
		t.Remove(last) // shrinks the array, whose empty end Len would search
	} else {
		t.RawSetInt(last, lua.LNil)
	}
	return 1
}

func largestIndex(l *lua.LState) int {
	var largest lua.LNumber
	tableArg(l, 1).ForEach(func(key, _ lua.LValue) {
		Of(l).Work(1)
		if n, ok := key.(lua.LNumber); ok {
			largest = max(largest, n)
		}
	})
	return Return(l, largest)
}

func sortElements(l *lua.LState) int {
	s, t, less := Of(l), writableArg(l, 1), l.Get(2)
	if less != lua.LNil && less.Type() != lua.LTFunction {
		badType(l, 2, "function")
	}
	count := Length(t)
	s.Reserve(count * slotSize)
	elements := make([]lua.LValue, count)
	for i := range elements {
		elements[i] = At(t, i+1)
	}
	sort.Slice(elements, func(i, j int) bool {
		if s.Work(1); less == lua.LNil {
			return l.LessThan(elements[i], elements[j])
		}
		return lua.LVAsBool(call(l, less, elements[i], elements[j]))
	})
	for i, element := range elements {
		t.RawSetInt(i+1, element)
	}
	return 0
}
