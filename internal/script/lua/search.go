package lua

import "bytes"

// start takes the subject and the pattern from the first two arguments. As in Lua, a zero ends the pattern.
func (m *matcher) start(s *State) {
	m.state, m.subject, m.pattern = s, s.StringArg(1), cString(s.StringArg(2))
	s.Work(len(m.pattern) / 16)
}

func (m *matcher) cutAnchor() (anchored bool) {
	m.pattern, anchored = cutCaret(m.pattern)
	return anchored
}

// search returns the first match at or after a position.
func (m *matcher) search(from int, anchored bool) (start, end int) {
	first := m.firstItem()
	for start = from; start <= len(m.subject); start++ {
		if first != nil && !anchored && !m.accepts(first, start) {
			continue
		}
		if end = m.matchAt(start); end != noMatch || anchored {
			return start, end
		}
	}
	return start, noMatch
}

// firstItem returns an item that each match must start with, or nil.
func (m *matcher) firstItem() []byte {
	c, next := byteAt(m.pattern, 0), byteAt(m.pattern, 1)
	if c == 0 || c == '(' || c == ')' || c == '$' || c == '%' && (next == 'b' || next == 'f' || isDigit(next)) {
		return nil
	}
	item := m.item(0)
	m.state.Work(len(item) / 8)
	if times := byteAt(m.pattern, len(item)); times == '?' || times == '*' || times == '-' {
		return nil
	}
	return item
}

// span returns the ends of the ith capture. With none, the first is the whole match.
func (m *matcher) span(i, start, end int) (int, int) {
	if i < m.count {
		start, end = m.captures[i].start, m.captures[i].end
	} else if i > 0 {
		m.state.Fail("invalid capture index")
	}
	if end == stillOpen {
		m.state.Fail("unfinished capture")
	}
	return start, end
}

func (m *matcher) capture(i, start, end int) Value {
	if start, end = m.span(i, start, end); end == positionOnly {
		return Int(start + 1)
	}
	return m.state.String(m.subject[start:end])
}

func (m *matcher) pushCaptures(count, start, end int) int {
	for i := range count {
		m.state.Push(m.capture(i, start, end))
	}
	return count
}

func (m *matcher) startArg() int {
	return min(max(fromStart(m.state.OptionalInt(3, 1), len(m.subject))-1, 0), len(m.subject))
}

func find(s *State) int {
	var m matcher
	m.start(s)
	var end int
	start := m.startArg()
	if s.Arg(4).Truthy() || !bytes.ContainsAny(m.pattern, "^$*+?.([%-") {
		start, end = m.searchPlain(start, s.StringArg(2))
	} else {
		start, end = m.search(start, m.cutAnchor())
	}
	if end == noMatch {
		return s.Return(Nil)
	}
	return s.Return(Int(start+1)) + s.Return(Int(end)) + m.pushCaptures(m.count, start, end)
}

// searchPlain goes by stretches, so that it can be ended between them.
func (m *matcher) searchPlain(from int, sought []byte) (start, end int) {
	for stretch := max(len(sought), 64<<10); from+len(sought) <= len(m.subject); from += stretch {
		part := m.subject[from:min(from+stretch+len(sought), len(m.subject))]
		if i := bytes.Index(part, sought); i >= 0 {
			m.state.Work((i + len(sought)) / 16)
			return from + i, from + i + len(sought)
		}
		m.state.Work(len(part) / 16)
	}
	return from, noMatch
}

func match(s *State) int {
	var m matcher
	m.start(s)
	start, end := m.search(m.startArg(), m.cutAnchor())
	if end == noMatch {
		return s.Return(Nil)
	}
	return m.pushCaptures(max(m.count, 1), start, end)
}

func eachMatch(s *State) int {
	s.StringArg(1)
	s.StringArg(2)
	return s.Return(s.bind(nextMatch, s.Arg(1), s.Arg(2), Int(0)))
}

// nextMatch is bound to a subject, a pattern and a position.
func nextMatch(s *State) int {
	bound := &s.frame.fn.bound
	s.SetTop(0)
	s.Push(bound[0])
	s.Push(bound[1])
	var m matcher
	m.start(s)
	start, end := m.search(int(bound[2].Float()), false)
	if end == noMatch {
		return 0
	}
	bound[2] = Int(max(end, start+1))
	return m.pushCaptures(max(m.count, 1), start, end)
}

func substitute(s *State) int {
	var m matcher
	m.start(s)
	anchored, most := m.cutAnchor(), s.OptionalInt(4, len(m.subject)+1)
	if v := s.Arg(3); v.tag() != tagTable && v.tag() != tagFunction && !v.isText() {
		s.BadArgument(3, "string/function/table expected")
	}
	if anchored {
		most = min(most, 1)
	}
	out, copied, count := s.NewBuffer(), 0, 0
	for from := 0; count < most; count++ {
		start, end := m.search(from, anchored)
		if end == noMatch {
			break
		}
		out.Add(m.subject[copied:start])
		m.replace(out, start, end)
		copied, from = end, max(end, start+1)
	}
	out.Add(m.subject[copied:])
	return s.Return(out.Value()) + s.Return(Int(count))
}

func (m *matcher) replace(out *Buffer, start, end int) {
	s := m.state
	switch replacement := s.Arg(3); replacement.tag() {
	case tagTable:
		s.Push(s.index(replacement, m.capture(0, start, end), noRegister))
		if s.due {
			s.safePoint() // or no capture would be freed
		}
	case tagFunction:
		s.Push(replacement)
		s.Call(m.pushCaptures(max(m.count, 1), start, end), 1)
	default:
		m.expand(out, s.StringArg(3), start, end)
		return
	}
	if value := s.Arg(s.Top()); !value.Truthy() {
		out.Add(m.subject[start:end])
	} else if !out.add(value) {
		s.Fail("invalid replacement value (a %s)", value.Type())
	}
	s.top--
}

func (m *matcher) expand(out *Buffer, template []byte, start, end int) {
	for {
		m.state.Work(1)
		at := bytes.IndexByte(template, '%')
		if at < 0 {
			out.Add(template)
			return
		}
		out.Add(template[:at])
		switch c := byteAt(template, at+1); {
		case c == '0':
			out.Add(m.subject[start:end])
		case !isDigit(c):
			out.AddByte(c)
		default:
			if from, to := m.span(int(c-'1'), start, end); to == positionOnly {
				out.add(Int(from + 1))
			} else {
				out.Add(m.subject[from:to])
			}
		}
		template = template[min(at+2, len(template)):]
	}
}
