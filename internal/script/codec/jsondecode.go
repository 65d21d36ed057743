package codec

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"shoal/internal/script/lua"
)

// jsonDecoder is not encoding/json's, which would replace bytes that are not
// UTF-8, and refuse numbers that cjson takes.
type jsonDecoder struct {
	*Settings
	state  *lua.State
	source []byte
	at     int

	// The present token is its byte if it is punctuation, or one of the kinds below.
	kind  byte
	start int
	value lua.Value // of a scalar
	fault string
}

const (
	endToken     = 0
	stringToken  = '"'
	numberToken  = '0'
	booleanToken = 't'
	nullToken    = 'n'
	faultyToken  = '?'
)

// tokenNames are those in cjson's errors.
var tokenNames = map[byte]string{
	'{': "T_OBJ_BEGIN", '}': "T_OBJ_END", '[': "T_ARR_BEGIN", ']': "T_ARR_END", ',': "T_COMMA", ':': "T_COLON",
	endToken: "T_END", stringToken: "T_STRING", numberToken: "T_NUMBER", booleanToken: "T_BOOLEAN", nullToken: "T_NULL",
}

func decodeJSON(s *lua.State, settings *Settings) int {
	checkSoleArgument(s)
	d := jsonDecoder{Settings: settings, state: s, source: s.StringArg(1)}
	if len(d.source) >= 2 && (d.source[0] == 0 || d.source[1] == 0) {
		s.Fail("JSON parser does not support UTF-16 or UTF-32")
	}
	d.next(false)
	value := d.element(1)
	d.next(false)
	d.expect(endToken, "the end")
	return s.Return(value)
}

func (d *jsonDecoder) expect(kind byte, description string) {
	if d.kind != kind {
		d.refuse(description)
	}
}

func (d *jsonDecoder) refuse(expected string) {
	found := d.fault
	if d.kind != faultyToken {
		found = tokenNames[d.kind]
	}
	d.state.Fail("Expected %s but found %s at character %d", expected, found, d.start+1)
}

// element reads the value that starts with the present token.
func (d *jsonDecoder) element(depth int) lua.Value {
	if d.state.Work(8); d.value != lua.Nil {
		return d.value
	}
	if d.kind != '{' {
		d.expect('[', "value")
	}
	if depth > min(d.decodeDepth, maxDepth) {
		d.state.Fail("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	t := d.state.NewTable(0, 0)
	if d.kind == '{' {
		d.object(t, depth+1)
	} else {
		d.array(t, depth+1)
	}
	return t.Value()
}

func (d *jsonDecoder) array(t *lua.Table, depth int) {
	if d.next(false); d.kind == ']' {
		return
	}
	for i := 1; ; i++ {
		d.state.RawSet(t, lua.Int(i), d.element(depth))
		if d.next(false); d.kind == ']' {
			return
		}
		d.expect(',', "comma or array end")
		d.next(false)
	}
}

func (d *jsonDecoder) object(t *lua.Table, depth int) {
	if d.next(true); d.kind == '}' {
		return
	}
	for {
		d.expect(stringToken, "object key string")
		key := d.value
		d.next(false)
		d.expect(':', "colon")
		d.next(false)
		d.state.RawSet(t, key, d.element(depth))
		if d.next(false); d.kind == '}' {
			return
		}
		d.expect(',', "comma or object end")
		d.next(true)
	}
}

// next moves to the next token, which may be a key.
func (d *jsonDecoder) next(key bool) {
	source, at := d.source, d.at
	for at < len(source) && (source[at] == ' ' || source[at] == '\n' || source[at] == '\t' || source[at] == '\r') {
		at++
	}
	d.start, d.at, d.kind, d.value = at, at, endToken, lua.Nil
	if at == len(source) {
		return
	}
	switch c := source[at]; c {
	case '{', '}', '[', ']', ',', ':', 0:
		d.kind = c
		d.at++
	case '"':
		d.text(key)
	default:
		if !d.word("true", booleanToken, lua.True) && !d.word("false", booleanToken, lua.False) && !d.word("null", nullToken, lua.Null) {
			d.number(source[at:])
		}
	}
}

func (d *jsonDecoder) word(spelling string, kind byte, value lua.Value) bool {
	rest := d.source[d.at:]
	found := rest[0] == spelling[0] && string(rest[:min(len(rest), len(spelling))]) == spelling
	if found {
		d.kind, d.value, d.at = kind, value, d.at+len(spelling)
	}
	return found
}

func (d *jsonDecoder) faulty(fault string) { d.kind, d.fault, d.start = faultyToken, fault, d.at }

var (
	strtod        = regexp.MustCompile(`^(?i)[-+]?(?:0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)`)
	invalidNumber = regexp.MustCompile(`^(?i)(?:\+|-?(?:0[\dx]|inf|nan))`)
)

func (d *jsonDecoder) number(b []byte) {
	n, size := lua.ParseShort(b)
	if size > 0 && d.decodeInvalid == 1 && size < len(b) && (b[size] == ',' || b[size] == '}' || b[size] == ']') {
		d.kind, d.value, d.at = numberToken, lua.Number(n), d.at+size
		return
	}
	signed := b[0] == '-' || b[0] == '+' && d.decodeInvalid == 1
	if !signed && size == 0 && (d.decodeInvalid == 0 || !invalidNumber.Match(b)) {
		d.faulty("invalid token")
		return
	}
	// Most numbers end where these bytes do, and need no regular expression.
	spelling := b[:len(b)-len(bytes.TrimLeft(b, "0123456789+-.eExX"))]
	d.state.Work(len(spelling))
	n, ok := lua.ParseNumber(spelling)
	if !ok || bytes.ContainsAny(spelling, "xX") {
		spelling = strtod.Find(b)
		n, ok = lua.ParseNumber(spelling)
	}
	if !ok || d.decodeInvalid == 0 && invalidNumber.Match(b) {
		d.faulty("invalid number")
		return
	}
	d.kind, d.value, d.at = numberToken, lua.Number(n), d.at+len(spelling)
}

// plain passes the bytes of a string that stand for themselves, and returns them.
func (d *jsonDecoder) plain() []byte {
	rest := d.source[d.at:]
	size := 0
	for size < len(rest) && rest[size] != '"' && rest[size] != '\\' && rest[size] != 0 {
		size++
	}
	d.at += size
	d.state.Work(1 + size/4)
	return rest[:size]
}

func (d *jsonDecoder) text(key bool) {
	var unescaped *lua.Buffer
	for d.at++; ; {
		plain := d.plain()
		if d.at == len(d.source) || d.source[d.at] == 0 {
			d.faulty("unexpected end of string")
			return
		}
		if d.source[d.at] == '"' {
			d.kind = stringToken
			switch d.at++; {
			case unescaped != nil:
				unescaped.Add(plain)
				d.value = unescaped.Value()
			case key:
				d.value = d.state.Name(plain)
			default:
				d.value = d.state.String(plain)
			}
			return
		}
		r, size, fault := unescape(d.source[d.at:])
		if fault != "" {
			d.faulty(fault)
			return
		}
		if unescaped == nil {
			unescaped = d.state.NewBuffer()
		}
		unescaped.Grow(len(plain) + utf8.UTFMax)
		unescaped.Bytes = utf8.AppendRune(append(unescaped.Bytes, plain...), r)
		d.at += size
	}
}

// unescape reads the escape at the start of b.
func unescape(b []byte) (r rune, size int, fault string) {
	if len(b) < 2 || b[1] != 'u' {
		if len(b) > 1 {
			if i := strings.IndexByte(escapeLetters, b[1]); i >= 0 {
				return rune(escapedBytes[i]), 2, ""
			}
		}
		return 0, 0, "invalid escape code"
	}
	r, size = codeUnit(b), 6
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(b[6:])), 12; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return 0, 0, "invalid unicode escape code"
	}
	return r, size, ""
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(b []byte) rune {
	if len(b) >= 6 && string(b[:2]) == `\u` {
		if n, err := strconv.ParseUint(string(b[2:6]), 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
