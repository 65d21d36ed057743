package codec

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"shoal/internal/script/lua"
)

// Settings are cjson's. A switch is 0 or 1.
type Settings struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth, precision    int
	encodeInvalid, decodeInvalid           int
	keepBuffer                             int // has no effect on results
}

// DefaultSettings are those that a run starts with.
var DefaultSettings = Settings{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: maxDepth, decodeDepth: maxDepth, precision: 14, decodeInvalid: 1, keepBuffer: 1,
}

// invalidAsNull is encode_invalid_numbers("null").
const invalidAsNull = 2

// settingsOf finds those of one instance of cjson.
type settingsOf func(*lua.State) *Settings

func jsonTable(s *lua.State, of settingsOf) *lua.Table {
	setter := func(each func(*Settings) []option) lua.Native {
		return func(s *lua.State) int { return setOptions(s, each(of(s))) }
	}
	t := s.NewLibrary(lua.Library{
		"encode": func(s *lua.State) int { return encodeJSON(s, of(s)) },
		"decode": func(s *lua.State) int { return decodeJSON(s, of(s)) },
		"new": func(s *lua.State) int {
			own := DefaultSettings
			return s.Return(jsonTable(s, func(*lua.State) *Settings { return &own }).Value())
		},
		"encode_max_depth":        setter(func(j *Settings) []option { return []option{integer(&j.encodeDepth, 1, math.MaxInt32)} }),
		"decode_max_depth":        setter(func(j *Settings) []option { return []option{integer(&j.decodeDepth, 1, math.MaxInt32)} }),
		"encode_number_precision": setter(func(j *Settings) []option { return []option{integer(&j.precision, 1, 14)} }),
		"encode_keep_buffer":      setter(func(j *Settings) []option { return []option{choice(&j.keepBuffer, "off", "on")} }),
		"encode_invalid_numbers":  setter(func(j *Settings) []option { return []option{choice(&j.encodeInvalid, "off", "on", "null")} }),
		"decode_invalid_numbers":  setter(func(j *Settings) []option { return []option{choice(&j.decodeInvalid, "off", "on")} }),
		"encode_sparse_array": setter(func(j *Settings) []option {
			return []option{choice(&j.sparseConvert, "off", "on"), integer(&j.sparseRatio, 0, math.MaxInt32), integer(&j.sparseSafe, 0, math.MaxInt32)}
		}),
	})
	s.SetField(t, "null", lua.Null)
	return named(s, t, "cjson", "2.1.0")
}

// option takes a setting from an argument, unless that is nil, and returns it.
type option func(s *lua.State, arg int) lua.Value

func setOptions(s *lua.State, each []option) int {
	if s.Top() > len(each) {
		s.BadArgument(len(each)+1, "found too many arguments")
	}
	s.SetTop(len(each))
	for i, take := range each {
		s.Push(take(s, i+1))
	}
	return len(each)
}

func integer(setting *int, low, high int) option {
	return func(s *lua.State, arg int) lua.Value {
		n := s.OptionalInt(arg, *setting)
		if n < low || n > high {
			s.BadArgument(1, fmt.Sprintf("expected integer between %d and %d", low, high))
		}
		*setting = n
		return lua.Int(n)
	}
}

func choice(setting *int, names ...string) option {
	return func(s *lua.State, arg int) lua.Value {
		switch s.Arg(arg) {
		case lua.Nil:
		case lua.False:
			*setting = 0
		case lua.True:
			*setting = 1
		default:
			i := slices.Index(names, string(s.StringArg(arg)))
			if i < 0 {
				s.BadArgument(arg, "invalid option '"+string(s.StringArg(arg))+"'")
			}
			*setting = i
		}
		if *setting > 1 {
			return s.Text(names[*setting])
		}
		return lua.Bool(*setting == 1)
	}
}

func checkSoleArgument(s *lua.State) {
	if s.Top() != 1 {
		s.BadArgument(1, "expected 1 argument")
	}
}

type jsonEncoder struct {
	*Settings
	state *lua.State
	out   *lua.Buffer
}

func encodeJSON(s *lua.State, settings *Settings) int {
	checkSoleArgument(s)
	e := jsonEncoder{settings, s, s.NewBuffer()}
	e.value(s.Arg(1), 1)
	return s.Return(e.out.Value())
}

func (e *jsonEncoder) refuse(value lua.Value, reason string) {
	e.state.Fail("Cannot serialise %s: %s", value.Type(), reason)
}

func (e *jsonEncoder) value(v lua.Value, depth int) {
	switch e.state.Work(4); v.Type() {
	case lua.TypeString:
		e.text(e.state.Bytes(v))
	case lua.TypeNumber:
		e.number(v.Float())
	case lua.TypeBoolean:
		e.out.AddString(strconv.FormatBool(v.Truthy()))
	case lua.TypeTable:
		if depth > min(e.encodeDepth, maxDepth) {
			e.state.Fail("Cannot serialise, excessive nesting (%d)", depth)
		}
		e.aggregate(e.state.Table(v), depth+1)
	case lua.TypeNil, lua.TypeUserdata:
		e.out.AddString("null")
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *jsonEncoder) number(n float64) {
	e.out.Grow(lua.MaxNumberSize)
	switch finite := n-n == 0; {
	case finite && e.precision != DefaultSettings.precision:
		e.out.Bytes = strconv.AppendFloat(e.out.Bytes, n, 'g', e.precision, 64)
	case !finite && e.encodeInvalid == 0:
		e.refuse(lua.Number(n), "must not be NaN or Inf")
	case !finite && e.encodeInvalid == invalidAsNull:
		e.out.AddString("null")
	case math.IsNaN(n):
		e.out.AddString("nan")
	default:
		e.out.Bytes = lua.AppendNumber(e.out.Bytes, n)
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

func (e *jsonEncoder) text(b []byte) {
	e.out.AddByte('"')
	copied := 0
	for i, c := range b {
		if escapes[c] != "" {
			e.out.Add(b[copied:i])
			e.out.AddString(escapes[c])
			copied = i + 1
		}
	}
	e.out.Add(b[copied:])
	e.out.AddByte('"')
	e.state.Work(len(b) / 4)
}

func (e *jsonEncoder) aggregate(t *lua.Table, depth int) {
	entries, largest := arrayShape(e.state, t)
	if e.sparseRatio > 0 && largest > entries*e.sparseRatio && largest > e.sparseSafe {
		if e.sparseConvert == 0 {
			e.refuse(t.Value(), "excessively sparse array")
		}
		largest = -1
	}
	if largest <= 0 {
		e.object(t, depth)
		return
	}
	separator := byte('[')
	for i := range largest {
		e.out.AddByte(separator)
		e.value(t.At(i+1), depth)
		separator = ','
	}
	e.out.AddByte(']')
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.out.AddByte('{')
	first := true
	for cursor, key, value := t.Next(0); key != lua.Nil; cursor, key, value = t.Next(cursor) {
		if !first {
			e.out.AddByte(',')
		}
		switch first = false; {
		case key.IsString():
			e.text(e.state.Bytes(key))
		case key.IsNumber():
			e.out.AddByte('"')
			e.number(key.Float())
			e.out.AddByte('"')
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.AddByte(':')
		e.value(value, depth)
	}
	e.out.AddByte('}')
}
