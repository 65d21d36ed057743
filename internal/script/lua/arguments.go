package lua

import (
	"maps"
	"slices"
)

// Top returns the number of values on a native function's stack. At first those are its arguments.
func (s *State) Top() int { return s.top - s.frame.base }

// SetTop drops values, or adds nils.
func (s *State) SetTop(n int) {
	for s.Top() < n {
		s.Push(Nil)
	}
	s.top = s.frame.base + n
}

// Arg returns the nth value on the stack, from 1, or else nil.
func (s *State) Arg(n int) Value {
	if i := s.frame.base + n - 1; i < s.top {
		return s.stack[i]
	}
	return Nil
}

// SetArg replaces the nth value on the stack.
func (s *State) SetArg(n int, v Value) { s.stack[s.frame.base+n-1] = v }

// Push adds a value to the stack.
func (s *State) Push(v Value) {
	if s.top == len(s.stack) {
		s.growUnder(v)
	}
	s.stack[s.top] = v
	s.top++
}

// growUnder keeps v from being collected meanwhile.
func (s *State) growUnder(v Value) {
	s.held = v
	s.growStack(s.top + 1)
	s.held = Nil
}

// Return gives a native function one result.
func (s *State) Return(v Value) int {
	s.Push(v)
	return 1
}

// BadArgument raises an error about the running function's nth argument.
func (s *State) BadArgument(n int, reason string) {
	name, caller := "?", s.frame.caller
	if o, ok := caller.variable(s.frame.results - caller.base); ok {
		if name = o.name; o.kind == methodVariable {
			if n--; n == 0 {
				s.Fail("calling '%s' on bad self (%s)", name, reason)
			}
		}
	}
	s.Fail("bad argument #%d to '%s' (%s)", n, name, reason)
}

func (s *State) badType(n int, want Type) {
	got := "no value"
	if n <= s.Top() {
		got = s.Arg(n).Type().String()
	}
	s.BadArgument(n, want.String()+" expected, got "+got)
}

// AnyArg returns the nth argument, which may be nil but not missing.
func (s *State) AnyArg(n int) Value {
	if n > s.Top() {
		s.BadArgument(n, "value expected")
	}
	return s.Arg(n)
}

// StringArg returns the bytes of the nth argument. A number becomes a string in its place.
func (s *State) StringArg(n int) []byte {
	v := s.Arg(n)
	if !v.IsString() {
		if !v.IsNumber() {
			s.badType(n, TypeString)
		}
		v = s.ToString(v)
		s.SetArg(n, v)
	}
	return s.Bytes(v)
}

func (s *State) optionalString(n int, otherwise string) []byte {
	if s.Arg(n) == Nil {
		return []byte(otherwise)
	}
	return s.StringArg(n)
}

// NumberArg returns the nth argument as a number.
func (s *State) NumberArg(n int) float64 {
	v := s.Arg(n)
	if v.IsNumber() {
		return v.Float()
	}
	x, ok := s.ToNumber(v)
	if !ok {
		s.badType(n, TypeNumber)
	}
	return x
}

// IntArg returns the nth argument as an integer small enough to add to another.
func (s *State) IntArg(n int) int {
	if x := s.Arg(n).Float(); x > -1<<53 && x < 1<<53 {
		return int(x)
	}
	return int(max(-1<<53, min(Integer(s.NumberArg(n)), 1<<53)))
}

// OptionalInt is IntArg for an argument that may be nil.
func (s *State) OptionalInt(n, otherwise int) int {
	if s.Arg(n) == Nil {
		return otherwise
	}
	return s.IntArg(n)
}

func (s *State) tableArg(n int) *Table {
	t := s.Table(s.Arg(n))
	if t == nil {
		s.badType(n, TypeTable)
	}
	return t
}

func (s *State) functionArg(n int) Value {
	if s.Arg(n).tag() != tagFunction {
		s.badType(n, TypeFunction)
	}
	return s.Arg(n)
}

// Library is a set of functions by name.
type Library map[string]Native

// NewLibrary returns a new table of the functions.
func (s *State) NewLibrary(lib Library) *Table { return s.AddLibrary(s.NewTable(0, len(lib)), lib) }

// AddLibrary puts the functions in t, and returns it.
func (s *State) AddLibrary(t *Table, lib Library) *Table {
	for _, name := range slices.Sorted(maps.Keys(lib)) {
		s.SetField(t, name, s.Function(lib[name]))
	}
	return t
}

// SetField is RawSet with a Go string for the key.
func (s *State) SetField(t *Table, name string, v Value) { s.RawSet(t, s.Name([]byte(name)), v) }
