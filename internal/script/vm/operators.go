package vm

import (
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// concat joins all its arguments.
func concat(l *lua.LState) int {
	var few [8]string
	parts, size := few[:0], 0
	for i, n := 1, l.GetTop(); i <= n; i++ {
		part, ok := ToString(l.Get(i))
		if !ok {
			return concatInPairs(l)
		}
		parts, size = append(parts, part), size+len(part)
	}
	Of(l).Reserve(size)
	return ReturnString(l, strings.Join(parts, ""))
}

func concatInPairs(l *lua.LState) int {
	right := l.Get(-1)
	for i := l.GetTop() - 1; i > 0; i-- {
		left := l.Get(i)
		a, leftOK := ToString(left)
		b, rightOK := ToString(right)
		if leftOK && rightOK {
			Of(l).Reserve(len(a) + len(b))
			right = lua.LString(a + b)
		} else {
			right = metamethod(l, "__concat", "concatenate", left, right, leftOK)
		}
	}
	return Return(l, right)
}

// metamethod applies an operator to operands that it does not take by itself.
func metamethod(l *lua.LState, event, verb string, left, right lua.LValue, leftOK bool) lua.LValue {
	for _, operand := range []lua.LValue{left, right} {
		if method := l.GetMetaField(operand, event); method != lua.LNil && operand.Type() != lua.LTString {
			return call(l, method, left, right)
		}
	}
	if leftOK {
		left = right
	}
	l.RaiseError("attempt to %s a %s value", verb, left.Type())
	return nil
}

// call returns a function's first result.
func call(l *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	l.Push(fn)
	for _, arg := range args {
		l.Push(arg)
	}
	l.Call(len(args), 1)
	result := l.Get(-1)
	l.Pop(1)
	return result
}

func length(l *lua.LState) int {
	switch v := l.Get(1).(type) {
	case lua.LString:
		return ReturnNumber(l, len(v))
	case *lua.LTable:
		return ReturnNumber(l, Length(v))
	}
	l.RaiseError("attempt to get length of a %s value", l.Get(1).Type())
	return 0
}

func arithmetic(event string, apply func(a, b float64) float64) lua.LGFunction {
	return func(l *lua.LState) int {
		a, leftOK := ToNumber(l.Get(1))
		b, rightOK := ToNumber(l.Get(l.GetTop()))
		if leftOK && rightOK {
			return ReturnNumber(l, apply(a, b))
		}
		return Return(l, metamethod(l, event, "perform arithmetic on", l.Get(1), l.Get(2), leftOK))
	}
}

var modulo = arithmetic("__mod", func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) })

// stringArithmetic goes in the metatable of strings, since gopher-lua would read
// "010" as octal.
var stringArithmetic = Library{
	"__add": arithmetic("__add", func(a, b float64) float64 { return a + b }),
	"__sub": arithmetic("__sub", func(a, b float64) float64 { return a - b }),
	"__mul": arithmetic("__mul", func(a, b float64) float64 { return a * b }),
	"__div": arithmetic("__div", func(a, b float64) float64 { return a / b }),
	"__pow": arithmetic("__pow", math.Pow),
	"__unm": arithmetic("__unm", func(a, _ float64) float64 { return -a }),
}

func loopBound(l *lua.LState) int {
	n, ok := ToNumber(l.Get(1))
	if !ok {
		l.RaiseError("'for' %s must be a number", l.Get(2))
	}
	return ReturnNumber(l, n)
}
