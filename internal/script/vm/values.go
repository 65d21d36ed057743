package vm

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// arrayLimit is the first index that a table hashes. gopher-lua fills an array
// up to any index below it, so t[id] = true costs up to 16 bytes times this.
const arrayLimit = 1 << 15

var configure = sync.OnceFunc(func() { lua.MaxArrayIndex = arrayLimit })

func isArrayIndex(n lua.LNumber) bool { return 0 < n && n < arrayLimit && n == lua.LNumber(int(n)) }

// NewTable returns a table with room for so many elements and fields.
func NewTable(elements, fields int) *lua.LTable {
	return (*lua.LState)(nil).CreateTable(min(elements, arrayLimit), fields)
}

// Field returns a table with one field.
func Field(name string, value lua.LValue) *lua.LTable {
	t := NewTable(0, 1)
	t.RawSetString(name, value)
	return t
}

// At returns t[i]. RawGetInt does not see an index that is hashed.
func At(t *lua.LTable, i int) lua.LValue {
	if 0 < i && i < arrayLimit {
		return t.RawGetInt(i)
	}
	return t.RawGetH(lua.LNumber(i))
}

// Length returns #t.
func Length(t *lua.LTable) int {
	present, absent := t.Len(), 0
	switch {
	case present > 4 && At(t, present-1) == lua.LNil && At(t, present/2) == lua.LNil:
		present, absent = 0, present/2 // Lua would have hashed so lone an index
	case present == arrayLimit-1:
		for absent = arrayLimit; absent < 1<<52 && At(t, absent) != lua.LNil; absent *= 2 {
			present = absent
		}
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; At(t, middle) == lua.LNil {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

// Truncate drops a plain array's elements past the nth. It refuses any other table.
func Truncate(t *lua.LTable, n int) bool {
	last, end := t.Len(), lua.LNil
	if last > 0 {
		end = Number(float64(last))
	}
	if hashed, _ := t.Next(end); hashed != lua.LNil || t.Metatable != lua.LNil {
		return false
	}
	for ; last > n; last-- {
		t.Remove(last)
	}
	return true
}

// Function wraps a Go function.
func Function(fn lua.LGFunction) *lua.LFunction { return &lua.LFunction{IsG: true, GFunction: fn} }

// Library is a set of functions by name.
type Library map[string]lua.LGFunction

// Table returns a new table of the functions.
func (lib Library) Table() *lua.LTable { return lib.AddTo(NewTable(0, len(lib))) }

// AddTo puts the functions in t, and returns it.
func (lib Library) AddTo(t *lua.LTable) *lua.LTable {
	for _, name := range slices.Sorted(maps.Keys(lib)) {
		t.RawSetString(name, Function(lib[name]))
	}
	return t
}

// Return gives a Go function one result.
func Return(l *lua.LState, value lua.LValue) int {
	l.Push(value)
	return 1
}

// ReturnString gives a Go function one result.
func ReturnString(l *lua.LState, s string) int { return Return(l, lua.LString(s)) }

// ReturnNumber gives a Go function one result.
func ReturnNumber[N int | int32 | float64](l *lua.LState, n N) int {
	return Return(l, Number(float64(n)))
}

var smallNumbers = func() (numbers [256]lua.LValue) {
	for i := range numbers {
		numbers[i] = lua.LNumber(i)
	}
	return numbers
}()

// Number boxes n, without allocating if it is a small integer.
func Number(n float64) lua.LValue {
	if i := int(n); 0 < i && i < len(smallNumbers) && float64(i) == n {
		return smallNumbers[i]
	}
	return lua.LNumber(n)
}

// Integer truncates n as C does on amd64, whatever the machine.
func Integer(n float64) int64 {
	if n >= -(1<<63) && n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// Unsigned is Integer for C's unsigned long.
func Unsigned(n float64) uint64 {
	if n >= 1<<63 {
		return uint64(Integer(n-1<<63)) ^ 1<<63
	}
	return uint64(Integer(n))
}

// FormatNumber spells n as tostring does.
func FormatNumber(n float64) string {
	switch {
	case n != 0 && math.Abs(n) < 1e14 && n == math.Trunc(n):
		return strconv.FormatInt(int64(n), 10)
	case math.IsInf(n, 0) || math.IsNaN(n):
		name := "inf"
		if math.IsNaN(n) {
			name = "nan"
		}
		if math.Signbit(n) {
			return "-" + name
		}
		return name
	}
	return strconv.FormatFloat(n, 'g', 14, 64)
}

const spaces = " \t\n\v\f\r"

// ParseNumber reads a number as C's strtod does, with spaces around it.
func ParseNumber(s string) (float64, bool) {
	if len(s) < 16 {
		if n, ok := parseDigits(s); ok {
			return n, true
		}
	}
	s = strings.Trim(s, spaces)
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(s, "_")
}

func parseDigits(s string) (float64, bool) {
	var n int64
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return float64(n), s != ""
}

// ToNumber converts a number, or a string that spells one.
func ToNumber(value lua.LValue) (float64, bool) {
	switch v := value.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return ParseNumber(string(v))
	}
	return 0, false
}

// ToString converts a string or a number.
func ToString(value lua.LValue) (string, bool) {
	switch v := value.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return FormatNumber(float64(v)), true
	}
	return "", false
}
