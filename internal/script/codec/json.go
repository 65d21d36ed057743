package codec

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
)

// settings are cjson's. A switch is 0 or 1.
type settings struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth, precision    int
	encodeInvalid, decodeInvalid           int
	keepBuffer                             int // has no effect on results
}

var defaultSettings = settings{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: maxDepth, decodeDepth: maxDepth, precision: 14, decodeInvalid: 1, keepBuffer: 1,
}

// invalidAsNull is encode_invalid_numbers("null").
const invalidAsNull = 2

// json is one instance of cjson.
type json struct {
	settings
	null lua.LValue
}

func newJSON(null lua.LValue) *json { return &json{defaultSettings, null} }

func (j *json) table() *lua.LTable {
	t := vm.Library{
		"encode": j.encode, "decode": j.decode,
		"new":                     func(l *lua.LState) int { return vm.Return(l, newJSON(j.null).table()) },
		"encode_max_depth":        options(integer(&j.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":        options(integer(&j.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision": options(integer(&j.precision, 1, 14)),
		"encode_keep_buffer":      options(choice(&j.keepBuffer, "off", "on")),
		"encode_invalid_numbers":  options(choice(&j.encodeInvalid, "off", "on", "null")),
		"decode_invalid_numbers":  options(choice(&j.decodeInvalid, "off", "on")),
		"encode_sparse_array": options(choice(&j.sparseConvert, "off", "on"),
			integer(&j.sparseRatio, 0, math.MaxInt32), integer(&j.sparseSafe, 0, math.MaxInt32)),
	}.Table()
	t.RawSetString("null", j.null)
	return named(t, "cjson", "2.1.0")
}

// option takes a setting from an argument, unless that is nil, and returns it.
type option func(l *lua.LState, arg int) lua.LValue

func options(each ...option) lua.LGFunction {
	return func(l *lua.LState) int {
		if l.GetTop() > len(each) {
			vm.BadArgument(l, len(each)+1, "found too many arguments")
		}
		l.SetTop(len(each))
		for i, take := range each {
			l.Push(take(l, i+1))
		}
		return len(each)
	}
}

func integer(setting *int, low, high int) option {
	return func(l *lua.LState, arg int) lua.LValue {
		n := vm.OptionalInt(l, arg, *setting)
		if n < low || n > high {
			vm.BadArgument(l, 1, fmt.Sprintf("expected integer between %d and %d", low, high))
		}
		*setting = n
		return lua.LNumber(n)
	}
}

func choice(setting *int, names ...string) option {
	return func(l *lua.LState, arg int) lua.LValue {
		switch l.Get(arg) {
		case lua.LNil:
		case lua.LFalse:
			*setting = 0
		case lua.LTrue:
			*setting = 1
		default:
			i := slices.Index(names, vm.StringArg(l, arg))
			if i < 0 {
				vm.BadArgument(l, arg, "invalid option '"+vm.StringArg(l, arg)+"'")
			}
			*setting = i
		}
		if *setting > 1 {
			return lua.LString(names[*setting])
		}
		return lua.LBool(*setting == 1)
	}
}

func checkSoleArgument(l *lua.LState) {
	if l.GetTop() != 1 {
		vm.BadArgument(l, 1, "expected 1 argument")
	}
}

type jsonEncoder struct {
	*json
	l   *lua.LState
	out vm.Buffer
}

func (j *json) encode(l *lua.LState) int {
	checkSoleArgument(l)
	e := jsonEncoder{j, l, vm.NewBuffer(l)}
	e.value(l.Get(1), 1)
	return vm.ReturnString(l, e.out.String())
}

func (e *jsonEncoder) refuse(value lua.LValue, reason string) {
	vm.Fail(e.l, "Cannot serialise %s: %s", value.Type(), reason)
}

func (e *jsonEncoder) value(value lua.LValue, depth int) {
	switch v := value.(type) {
	case lua.LString:
		e.text(string(v))
	case lua.LNumber:
		e.number(float64(v))
	case lua.LBool:
		e.out.Add(v.String())
	case *lua.LTable:
		if depth > min(e.encodeDepth, maxDepth) {
			vm.Fail(e.l, "Cannot serialise, excessive nesting (%d)", depth)
		}
		e.aggregate(vm.Of(e.l).Contents(v), depth+1)
	default:
		if value != lua.LNil && value != e.null {
			e.refuse(value, "type not supported")
		}
		e.out.Add("null")
	}
}

func (e *jsonEncoder) number(n float64) {
	switch {
	case !math.IsInf(n, 0) && !math.IsNaN(n):
		e.out.Add(strconv.FormatFloat(n, 'g', e.precision, 64))
	case e.encodeInvalid == 0:
		e.refuse(lua.LNumber(n), "must not be NaN or Inf")
	case e.encodeInvalid == invalidAsNull:
		e.out.Add("null")
	case math.IsNaN(n):
		e.out.Add("nan")
	default:
		e.out.Add(vm.FormatNumber(n))
	}
}

// The bytes that have a short escape, and the letters of those.
const escapedBytes, escapeLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

var escapes = func() (table [256]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table[127] = `\u007f`
	for i, c := range []byte(escapedBytes) {
		table[c] = `\` + escapeLetters[i:i+1]
	}
	return table
}()

func (e *jsonEncoder) text(s string) {
	e.out.Add(`"`)
	copied := 0
	for i, c := range []byte(s) {
		if escapes[c] != "" {
			e.out.Add(s[copied:i])
			e.out.Add(escapes[c])
			copied = i + 1
		}
	}
	e.out.Add(s[copied:])
	e.out.Add(`"`)
}

func (e *jsonEncoder) aggregate(t *lua.LTable, depth int) {
	entries, largest := shape(t)
	if e.sparseRatio > 0 && largest > entries*e.sparseRatio && largest > e.sparseSafe {
		if e.sparseConvert == 0 {
			e.refuse(t, "excessively sparse array")
		}
		largest = -1
	}
	if largest > 0 {
		separator := "["
		for i := range largest {
			e.out.Add(separator)
			e.value(vm.At(t, i+1), depth)
			separator = ","
		}
		e.out.Add("]")
		return
	}
	e.out.Add("{")
	separator := ""
	for key, value := t.Next(lua.LNil); key != lua.LNil; key, value = t.Next(key) {
		e.out.Add(separator)
		switch k := key.(type) {
		case lua.LString:
			e.text(string(k))
		case lua.LNumber:
			e.out.Add(`"`)
			e.number(float64(k))
			e.out.Add(`"`)
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.Add(":")
		e.value(value, depth)
		separator = ","
	}
	e.out.Add("}")
}
