package lua

import "slices"

var stringLibrary = Library{
	"byte": byteValues, "char": characters, "rep": repeat, "format": format,
	"find": find, "match": match, "gmatch": eachMatch, "gfind": eachMatch, "gsub": substitute,
	"len": func(s *State) int { return s.Return(Int(len(s.StringArg(1)))) },
	"sub": func(s *State) int {
		return s.Return(s.String(substring(s.StringArg(1), s.IntArg(2), s.OptionalInt(3, -1))))
	},
	"reverse": inPlace(slices.Reverse), "upper": inPlace(shiftCase('a', 'z')), "lower": inPlace(shiftCase('A', 'Z')),
}

// fromStart turns a position that may count from the end into one from 1.
func fromStart(position, size int) int {
	if position < 0 {
		return max(position+size+1, 0)
	}
	return position
}

func substring(b []byte, first, last int) []byte {
	first, last = max(fromStart(first, len(b)), 1), min(fromStart(last, len(b)), len(b))
	if first > last {
		return nil
	}
	return b[first-1 : last]
}

func byteValues(s *State) int {
	b, first := s.StringArg(1), s.OptionalInt(2, 1)
	b = substring(b, first, s.OptionalInt(3, first))
	if len(b) > MaxResults {
		s.Fail("stack overflow (string slice too long)")
	}
	s.Work(len(b))
	for _, c := range b {
		s.Push(Int(int(c)))
	}
	return len(b)
}

func characters(s *State) int {
	v, room := s.newText(s.Top())
	for i := range room {
		c := s.IntArg(i + 1)
		if c < 0 || c > 255 {
			s.BadArgument(i+1, "invalid value")
		}
		room[i] = byte(c)
	}
	return s.Return(v)
}

// repeat doubles what it has, by a megabyte at most, so that it can be ended on the way.
func repeat(s *State) int {
	b, count := s.StringArg(1), min(max(s.IntArg(2), 0), 1<<31)
	v, room := s.newText(len(b) * count)
	stride := len(b) * max(1<<20/max(len(b), 1), 1)
	for done := copy(room, b); done < len(room); {
		n := copy(room[done:], room[:min(done, stride)])
		done += n
		s.Work(n >> 8)
	}
	return s.Return(v)
}

func inPlace(change func([]byte)) Native {
	return func(s *State) int {
		v := s.String(s.StringArg(1))
		change(s.Bytes(v))
		return s.Return(v)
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
