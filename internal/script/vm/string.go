package vm

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

var stringLibrary = Library{
	"byte": byteValues, "char": characters, "rep": repeat, "format": format,
	"find": find, "match": match, "gmatch": eachMatch, "gfind": eachMatch, "gsub": substitute,
	"len": func(l *lua.LState) int { return ReturnNumber(l, len(StringArg(l, 1))) },
	"sub": func(l *lua.LState) int {
		return Return(l, Of(l).Copy(substring(StringArg(l, 1), IntArg(l, 2), OptionalInt(l, 3, -1))))
	},
	"reverse": inPlace(slices.Reverse), "upper": inPlace(shiftCase('a', 'z')), "lower": inPlace(shiftCase('A', 'Z')),
}

// Buffer builds a string within the memory limit.
type Buffer struct {
	state *State
	bytes []byte
}

// NewBuffer returns an empty buffer.
func NewBuffer(l *lua.LState) Buffer { return Buffer{state: Of(l)} }

// Add appends s.
func (b *Buffer) Add(s string) {
	b.bytes = append(b.state.Extend(b.bytes, len(s)), s...)
}

// Write appends p, and never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.bytes = append(b.state.Extend(b.bytes, len(p)), p...)
	return len(p), nil
}

// Len returns the bytes so far.
func (b *Buffer) Len() int { return len(b.bytes) }

func (b *Buffer) String() string { return string(b.bytes) }

// fromStart turns a position that may count from the end into one from 1.
func fromStart(position, size int) int {
	if position < 0 {
		return max(position+size+1, 0)
	}
	return position
}

func substring(s string, first, last int) string {
	first, last = max(fromStart(first, len(s)), 1), min(fromStart(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func byteValues(l *lua.LState) int {
	s, first := StringArg(l, 1), OptionalInt(l, 2, 1)
	s = substring(s, first, OptionalInt(l, 3, first))
	if len(s) > MaxResults {
		Fail(l, "stack overflow (string slice too long)")
	}
	for _, c := range []byte(s) {
		l.Push(Number(float64(c)))
	}
	return len(s)
}

func characters(l *lua.LState) int {
	out := make([]byte, l.GetTop())
	for i := range out {
		c := IntArg(l, i+1)
		if c < 0 || c > 255 {
			BadArgument(l, i+1, "invalid value")
		}
		out[i] = byte(c)
	}
	return ReturnString(l, string(out))
}

func repeat(l *lua.LState) int {
	s, count := StringArg(l, 1), min(max(IntArg(l, 2), 0), 1<<31)
	Of(l).Reserve(len(s) * count)
	return ReturnString(l, strings.Repeat(s, count))
}

func inPlace(change func([]byte)) lua.LGFunction {
	return func(l *lua.LState) int {
		s := StringArg(l, 1)
		Of(l).Reserve(len(s))
		b := []byte(s)
		change(b)
		return ReturnString(l, string(b))
	}
}

func shiftCase(first, last byte) func([]byte) {
	return func(b []byte) {
		for i, c := range b {
			if first <= c && c <= last {
				b[i] ^= 'a' - 'A'
			}
		}
	}
}
