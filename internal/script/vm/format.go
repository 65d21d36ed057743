package vm

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// directive is one conversion of C's printf.
type directive struct {
	flags            string
	width, precision int // a precision that is not given is negative
	verb             byte
}

func format(l *lua.LState) int {
	template, out := StringArg(l, 1), NewBuffer(l)
	for arg := 2; ; {
		literal, rest, more := strings.Cut(template, "%")
		if out.Add(literal); !more {
			return ReturnString(l, out.String())
		}
		var percent bool
		if template, percent = strings.CutPrefix(rest, "%"); percent {
			out.Add("%")
			continue
		}
		if arg > l.GetTop() {
			BadArgument(l, arg, "no value")
		}
		var d directive
		template = d.read(l, template)
		out.Add(d.convert(l, arg))
		arg++
	}
}

func (d *directive) read(l *lua.LState, s string) (rest string) {
	rest = strings.TrimLeft(s, "-+ #0")
	if d.flags = s[:len(s)-len(rest)]; len(d.flags) > 5 {
		Fail(l, "invalid format (repeated flags)")
	}
	number := func() int {
		digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		if len(digits) > 2 {
			Fail(l, "invalid format (width or precision too long)")
		}
		rest = rest[len(digits):]
		n, _ := parseDigits(digits)
		return int(n)
	}
	d.width, d.precision = number(), -1
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if d.verb = byteAt(rest, 0); strings.IndexByte("cdiouxXeEfgGqs", d.verb) < 0 {
		Fail(l, "invalid option '%%%s' to 'format'", rest[:min(1, len(rest))])
	}
	return rest[1:]
}

var quoted = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

func (d *directive) convert(l *lua.LState, arg int) string {
	switch d.verb {
	case 'q':
		return `"` + quoted.Replace(StringArg(l, arg)) + `"`
	case 's':
		s := StringArg(l, arg)
		if d.precision >= 0 {
			s = s[:min(len(s), d.precision)]
		}
		return d.pad(s)
	case 'c':
		return d.pad(string([]byte{byte(IntArg(l, arg))}))
	case 'd', 'i':
		n := Integer(NumberArg(l, arg))
		if d.width == 0 && d.precision < 0 && d.flags == "" {
			return strconv.FormatInt(n, 10)
		}
		return fmt.Sprintf(d.inGo('d'), n)
	case 'o', 'u', 'x', 'X':
		return d.unsigned(NumberArg(l, arg))
	}
	return d.float(NumberArg(l, arg))
}

func (d *directive) unsigned(f float64) string {
	d.flags = strings.NewReplacer("+", "", " ", "").Replace(d.flags)
	if d.verb == 'u' {
		d.verb = 'd'
	}
	return fmt.Sprintf(d.inGo(d.verb), Unsigned(f))
}

func (d *directive) float(f float64) string {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		name := FormatNumber(f)
		if d.verb < 'a' {
			name = strings.ToUpper(name)
		}
		if name[0] != '-' && strings.Contains(d.flags, "+") {
			name = "+" + name
		}
		return d.pad(name)
	}
	if d.precision < 0 {
		d.precision = 6
	}
	return fmt.Sprintf(d.inGo(d.verb), f)
}

// inGo spells the directive for fmt, which agrees with C on finite numbers.
func (d *directive) inGo(verb byte) string {
	s := "%" + d.flags
	if d.width > 0 {
		s += strconv.Itoa(d.width)
	}
	if d.precision >= 0 {
		s += "." + strconv.Itoa(d.precision)
	}
	return s + string(rune(verb))
}

// pad counts bytes, where fmt counts characters.
func (d *directive) pad(s string) string {
	padding := strings.Repeat(" ", max(d.width-len(s), 0))
	if strings.Contains(d.flags, "-") {
		return s + padding
	}
	return padding + s
}
