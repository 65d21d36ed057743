package lua

import (
	"bytes"
)

const (
	maxCaptures   = 32
	maxMatchDepth = 5000 // captures and repeated items that one match goes through
	noMatch       = -1
)

// The ends of captures that hold no text.
const (
	stillOpen = -1 - iota
	positionOnly
)

// matcher matches a Lua pattern by backtracking, and counts that as work.
type matcher struct {
	state            *State
	subject, pattern []byte
	depth, count     int
	captures         [maxCaptures]struct{ start, end int }
}

// matchAt returns where a match that starts at a position ends, or noMatch.
func (m *matcher) matchAt(at int) int {
	m.count = 0
	m.state.Work(1)
	return m.attempt(at, 0)
}

func (m *matcher) attempt(at, p int) int {
	if m.depth++; m.depth > maxMatchDepth {
		m.state.Fail("pattern too complex")
	}
	end := m.rest(at, p)
	m.depth--
	return end
}

// rest matches the pattern from p against the subject from at.
func (m *matcher) rest(at, p int) int {
	for at != noMatch && p < len(m.pattern) {
		m.state.Work(1)
		switch c, next := m.pattern[p], byteAt(m.pattern, p+1); {
		case c == '(':
			return m.open(at, p+1)
		case c == ')':
			return m.close(at, p+1)
		case c == '$' && p+1 == len(m.pattern):
			if p++; at < len(m.subject) {
				return noMatch
			}
		case c == '%' && next == 'b':
			at, p = m.balanced(at, p+2), p+4
		case c == '%' && next == 'f':
			at, p = m.frontier(at, p+2)
		case c == '%' && isDigit(next):
			at, p = m.again(at, int(next)-'1'), p+2
		default:
			item := m.item(p)
			p += len(item)
			if times := byteAt(m.pattern, p); times == '?' || times == '*' || times == '+' || times == '-' {
				return m.repeated(item, times, at, p+1)
			}
			if !m.accepts(item, at) {
				return noMatch
			}
			at++
		}
	}
	return at
}

// byteAt is 0 outside s.
func byteAt(s []byte, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}

// item returns the character, class or set at p.
func (m *matcher) item(p int) []byte {
	s := m.pattern[p:]
	switch s[0] {
	case '%':
		if len(s) == 1 {
			m.state.Fail("malformed pattern (ends with '%%')")
		}
		return s[:2]
	case '[':
		first := 1
		if byteAt(s, 1) == '^' {
			first++
		}
		for i := first; i < len(s); i++ {
			if s[i] == '%' {
				i++
			} else if s[i] == ']' && i > first {
				return s[:i+1]
			}
		}
		m.state.Fail("malformed pattern (missing ']')")
	}
	return s[:1]
}

func (m *matcher) accepts(item []byte, at int) bool {
	if m.state.Work(1 + len(item)/8); at >= len(m.subject) {
		return false
	}
	switch c := m.subject[at]; item[0] {
	case '.':
		return true
	case '%':
		return inClass(c, item[1])
	case '[':
		return inSet(c, item)
	default:
		return c == item[0]
	}
}

func cutCaret(b []byte) (rest []byte, found bool) {
	if byteAt(b, 0) == '^' {
		return b[1:], true
	}
	return b, false
}

// classes has, for each letter and byte, whether the byte is in the letter's class.
var classes = func() (table [128][256]bool) {
	for class := range table {
		for c := range table[class] {
			table[class][c] = belongs(byte(c), byte(class))
		}
	}
	return table
}()

func inClass(c, class byte) bool {
	if int(class) < len(classes) {
		return classes[class][c]
	}
	return c == class
}

func belongs(c, class byte) bool {
	letter, digit := 'a' <= c|0x20 && c|0x20 <= 'z', '0' <= c && c <= '9'
	var in bool
	switch class | 0x20 {
	case 'a':
		in = letter
	case 'c':
		in = c < ' ' || c == 127
	case 'd':
		in = digit
	case 'l':
		in = letter && c >= 'a'
	case 'p':
		in = ' ' < c && c < 127 && !letter && !digit
	case 's':
		in = c == ' ' || '\t' <= c && c <= '\r'
	case 'u':
		in = letter && c < 'a'
	case 'w':
		in = letter || digit
	case 'x':
		in = digit || letter && c|0x20 <= 'f'
	case 'z':
		in = c == 0
	default:
		return c == class
	}
	return in == (class >= 'a')
}

func inSet(c byte, set []byte) bool {
	set, negated := cutCaret(set[1 : len(set)-1])
	for len(set) > 0 {
		in, size := set[0] == c, 1
		if set[0] == '%' && len(set) > 1 {
			in, size = inClass(c, set[1]), 2
		} else if len(set) > 2 && set[1] == '-' {
			in, size = set[0] <= c && c <= set[2], 3
		}
		if in {
			return !negated
		}
		set = set[size:]
	}
	return negated
}

func (m *matcher) repeated(item []byte, times byte, at, p int) int {
	if times == '-' {
		for ; ; at++ {
			if end := m.attempt(at, p); end != noMatch || !m.accepts(item, at) {
				return end
			}
		}
	}
	most := len(m.subject)
	if times == '?' {
		most = min(most, at+1)
	}
	longest := m.run(item, at, most)
	if times == '+' {
		at++
	}
	for ; longest >= at; longest-- {
		if end := m.attempt(longest, p); end != noMatch {
			return end
		}
	}
	return noMatch
}

// run returns where the bytes that an item accepts end, from at up to most.
func (m *matcher) run(item []byte, at, most int) int {
	switch from := at; item[0] {
	case '.':
		return most
	case '%':
		for at < most && inClass(m.subject[at], item[1]) {
			at++
		}
		m.state.Work((at - from) / 4)
	default:
		for at < most && m.accepts(item, at) {
			at++
		}
	}
	return at
}

func (m *matcher) open(at, p int) int {
	if m.count == maxCaptures {
		m.state.Fail("too many captures")
	}
	capture := &m.captures[m.count]
	capture.start, capture.end = at, stillOpen
	if byteAt(m.pattern, p) == ')' {
		capture.end = positionOnly
		p++
	}
	m.count++
	end := m.attempt(at, p)
	if end == noMatch {
		m.count--
	}
	return end
}

func (m *matcher) close(at, p int) int {
	for i := m.count - 1; i >= 0; i-- {
		if capture := &m.captures[i]; capture.end == stillOpen {
			capture.end = at
			end := m.attempt(at, p)
			if end == noMatch {
				capture.end = stillOpen
			}
			return end
		}
	}
	m.state.Fail("invalid pattern capture")
	return noMatch
}

func (m *matcher) balanced(at, p int) int {
	if p+1 >= len(m.pattern) {
		m.state.Fail("unbalanced pattern")
	}
	if !bytes.HasPrefix(m.subject[at:], m.pattern[p:p+1]) {
		return noMatch
	}
	for i, open := at+1, 1; i < len(m.subject); i++ {
		switch m.state.Work(1); m.subject[i] {
		case m.pattern[p+1]:
			if open--; open == 0 {
				return i + 1
			}
		case m.pattern[p]:
			open++
		}
	}
	return noMatch
}

func (m *matcher) frontier(at, p int) (end, next int) {
	if byteAt(m.pattern, p) != '[' {
		m.state.Fail("missing '[' after '%%f' in pattern")
	}
	set := m.item(p)
	if inSet(byteAt(m.subject, at-1), set) || !inSet(byteAt(m.subject, at), set) {
		at = noMatch
	}
	return at, p + len(set)
}

// again matches the text of an earlier capture.
func (m *matcher) again(at, i int) int {
	if i < 0 || i >= m.count || m.captures[i].end == stillOpen {
		m.state.Fail("invalid capture index")
	}
	c := m.captures[i]
	m.state.Work(max(c.end-c.start, 0) / 64)
	if c.end == positionOnly || !bytes.HasPrefix(m.subject[at:], m.subject[c.start:c.end]) {
		return noMatch
	}
	return at + c.end - c.start
}
