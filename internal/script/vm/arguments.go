package vm

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

// BadArgument raises an error about the running function's nth argument.
func BadArgument(l *lua.LState, n int, reason string) {
	frame, _ := l.GetStack(0)
	_, _ = l.GetInfo("n", frame, lua.LNil) // fails only for an unknown letter
	if frame.Name == "(anonymous)" {
		frame.Name = "?"
	}
	Fail(l, "bad argument #%d to '%s' (%s)", n, frame.Name, reason)
}

func badType(l *lua.LState, n int, want string) {
	got := "no value"
	if n <= l.GetTop() {
		got = l.Get(n).Type().String()
	}
	BadArgument(l, n, want+" expected, got "+got)
}

// AnyArg returns the nth argument, which may be nil but not missing.
func AnyArg(l *lua.LState, n int) lua.LValue {
	if n > l.GetTop() {
		BadArgument(l, n, "value expected")
	}
	return l.Get(n)
}

// StringArg returns the nth argument as a string.
func StringArg(l *lua.LState, n int) string {
	s, ok := ToString(l.Get(n))
	if !ok {
		badType(l, n, "string")
	}
	return s
}

// NumberArg returns the nth argument as a number.
func NumberArg(l *lua.LState, n int) float64 {
	f, ok := ToNumber(l.Get(n))
	if !ok {
		badType(l, n, "number")
	}
	return f
}

// IntArg returns the nth argument as an integer small enough to add to another.
func IntArg(l *lua.LState, n int) int {
	return int(max(-1<<53, min(Integer(NumberArg(l, n)), 1<<53)))
}

// OptionalInt is IntArg for an argument that may be nil.
func OptionalInt(l *lua.LState, n, otherwise int) int {
	if l.Get(n) == lua.LNil {
		return otherwise
	}
	return IntArg(l, n)
}

func tableArg(l *lua.LState, n int) *lua.LTable {
	t, ok := l.Get(n).(*lua.LTable)
	if !ok {
		badType(l, n, "table")
	}
	return t
}

// Fail raises an error, after the place of the running function's caller if that
// is Lua code.
func Fail(l *lua.LState, format string, args ...any) {
	Throw(l, lua.LString(where(l, 1)+fmt.Sprintf(format, args...)))
}

func where(l *lua.LState, level int) string {
	if source, line := position(l, level); line > 0 {
		return fmt.Sprintf("%s:%d: ", source, line)
	}
	return ""
}
