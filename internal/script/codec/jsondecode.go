package codec

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
)

// jsonDecoder is not encoding/json's, which would replace bytes that are not
// UTF-8, and refuse numbers that cjson takes.
type jsonDecoder struct {
	*json
	l      *lua.LState
	tally  tally
	source string
	at     int
}

// token has the name that cjson's errors give it.
type token struct {
	kind  string
	start int
	value lua.LValue // of a scalar
}

const (
	objectBegin, objectEnd = "T_OBJ_BEGIN", "T_OBJ_END"
	arrayBegin, arrayEnd   = "T_ARR_BEGIN", "T_ARR_END"
	comma, colon           = "T_COMMA", "T_COLON"
	stringToken, endToken  = "T_STRING", "T_END"
)

var punctuation = [256]string{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ',': comma, ':': colon, 0: endToken}

func (j *json) decode(l *lua.LState) int {
	checkSoleArgument(l)
	d := jsonDecoder{json: j, l: l, tally: tally{state: vm.Of(l)}, source: vm.StringArg(l, 1)}
	if len(d.source) >= 2 && (d.source[0] == 0 || d.source[1] == 0) {
		vm.Fail(l, "JSON parser does not support UTF-16 or UTF-32")
	}
	value := d.value(d.next(), 1)
	d.expect(d.next(), endToken, "the end")
	return vm.Return(l, value)
}

func (d *jsonDecoder) expect(t token, kind, description string) {
	if t.kind != kind {
		vm.Fail(d.l, "Expected %s but found %s at character %d", description, t.kind, t.start+1)
	}
}

func (d *jsonDecoder) value(t token, depth int) lua.LValue {
	d.tally.add(valueSize)
	if t.value != nil {
		return t.value
	}
	if t.kind != objectBegin {
		d.expect(t, arrayBegin, "value")
	}
	if depth > min(d.decodeDepth, maxDepth) {
		vm.Fail(d.l, "Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	if t.kind == objectBegin {
		return d.object(depth + 1)
	}
	return d.array(depth + 1)
}

func (d *jsonDecoder) array(depth int) lua.LValue {
	elements := d.tally.table(4, 0)
	for i, t := 1, d.next(); i > 1 || t.kind != arrayEnd; i, t = i+1, d.next() {
		elements.RawSetInt(i, d.value(t, depth))
		if t = d.next(); t.kind == arrayEnd {
			break
		}
		d.expect(t, comma, "comma or array end")
	}
	return elements
}

func (d *jsonDecoder) object(depth int) lua.LValue {
	fields := d.tally.table(0, 1)
	for first, t := true, d.next(); !first || t.kind != objectEnd; first, t = false, d.next() {
		d.expect(t, stringToken, "object key string")
		d.expect(d.next(), colon, "colon")
		fields.RawSet(t.value, d.value(d.next(), depth))
		if t = d.next(); t.kind == objectEnd {
			break
		}
		d.expect(t, comma, "comma or object end")
	}
	return fields
}

// next returns a token. The kind of a faulty one is its fault.
func (d *jsonDecoder) next() token {
	rest := strings.TrimLeft(d.source[d.at:], " \t\r\n")
	d.at = len(d.source) - len(rest)
	t, size := token{start: d.at}, 0
	switch {
	case rest == "":
		t.kind = endToken
	case punctuation[rest[0]] != "":
		t.kind, size = punctuation[rest[0]], 1
	case rest[0] == '"':
		return d.text()
	case strings.HasPrefix(rest, "true"):
		t.kind, t.value, size = "T_BOOLEAN", lua.LTrue, 4
	case strings.HasPrefix(rest, "false"):
		t.kind, t.value, size = "T_BOOLEAN", lua.LFalse, 5
	case strings.HasPrefix(rest, "null"):
		t.kind, t.value, size = "T_NULL", d.null, 4
	default:
		t.kind, t.value, size = d.number(rest)
	}
	d.at += size
	return t
}

var (
	strtod        = regexp.MustCompile(`^(?i)[-+]?(?:0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)`)
	invalidNumber = regexp.MustCompile(`^(?i)(?:\+|-?(?:0[\dx]|inf|nan))`)
)

func (d *jsonDecoder) number(s string) (kind string, value lua.LValue, size int) {
	signed := s[0] == '-' || s[0] == '+' && d.decodeInvalid == 1
	numeric := signed || '0' <= s[0] && s[0] <= '9'
	if !numeric && (d.decodeInvalid == 0 || !invalidNumber.MatchString(s)) {
		return "invalid token", nil, 0
	}
	// Most numbers end where these bytes do, and need no regular expression.
	spelling := s[:len(s)-len(strings.TrimLeft(s, "0123456789+-.eExX"))]
	n, ok := vm.ParseNumber(spelling)
	if !ok || strings.ContainsAny(spelling, "xX") {
		spelling = strtod.FindString(s)
		n, ok = vm.ParseNumber(spelling)
	}
	if !ok || d.decodeInvalid == 0 && invalidNumber.MatchString(s) {
		return "invalid number", nil, 0
	}
	return "T_NUMBER", vm.Number(n), len(spelling)
}

func (d *jsonDecoder) text() token {
	start := d.at
	var unescaped []byte
	for d.at++; ; {
		rest := d.source[d.at:]
		plain := strings.IndexAny(rest, "\"\\\x00")
		if plain < 0 {
			plain = len(rest)
		}
		d.at += plain
		d.tally.add(plain)
		switch {
		case plain == len(rest) || rest[plain] == 0:
			return token{kind: "unexpected end of string", start: d.at}
		case rest[plain] == '"':
			d.at++
			if unescaped == nil {
				return token{stringToken, start, lua.LString(strings.Clone(rest[:plain]))}
			}
			return token{stringToken, start, lua.LString(append(unescaped, rest[:plain]...))}
		}
		r, size, fault := unescape(rest[plain:])
		if fault != "" {
			return token{kind: fault, start: d.at}
		}
		unescaped = utf8.AppendRune(append(unescaped, rest[:plain]...), r)
		d.at += size
	}
}

// unescape reads the escape at the start of s.
func unescape(s string) (r rune, size int, fault string) {
	if !strings.HasPrefix(s, `\u`) {
		if len(s) > 1 {
			if i := strings.IndexByte(escapeLetters, s[1]); i >= 0 {
				return rune(escapedBytes[i]), 2, ""
			}
		}
		return 0, 0, "invalid escape code"
	}
	r, size = codeUnit(s), 6
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(s[6:])), 12; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return 0, 0, "invalid unicode escape code"
	}
	return r, size, ""
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(s string) rune {
	if len(s) >= 6 && s[:2] == `\u` {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
