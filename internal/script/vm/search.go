package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// newMatcher takes the subject and the pattern from the first two arguments.
func newMatcher(l *lua.LState) matcher {
	return matcher{l: l, state: Of(l), subject: StringArg(l, 1), pattern: StringArg(l, 2)}
}

func (m *matcher) cutAnchor() (anchored bool) {
	m.pattern, anchored = strings.CutPrefix(m.pattern, "^")
	return anchored
}

// search returns the first match at or after a position.
func (m *matcher) search(from int, anchored bool) (start, end int) {
	for start = from; start <= len(m.subject); start++ {
		if end = m.matchAt(start); end != noMatch || anchored {
			return start, end
		}
	}
	return start, noMatch
}

// capture returns the ith capture. With none, the first is the whole match.
func (m *matcher) capture(i, start, end int) lua.LValue {
	if i < m.count {
		start, end = m.captures[i].start, m.captures[i].end
	} else if i > 0 {
		Fail(m.l, "invalid capture index")
	}
	switch end {
	case stillOpen:
		Fail(m.l, "unfinished capture")
	case positionOnly:
		return lua.LNumber(start + 1)
	}
	return m.state.Copy(m.subject[start:end])
}

func (m *matcher) pushCaptures(count, start, end int) int {
	for i := range count {
		m.l.Push(m.capture(i, start, end))
	}
	return count
}

func (m *matcher) startArg() int {
	return min(max(fromStart(OptionalInt(m.l, 3, 1), len(m.subject))-1, 0), len(m.subject))
}

func find(l *lua.LState) int {
	m := newMatcher(l)
	start, end := m.startArg(), noMatch
	if lua.LVAsBool(l.Get(4)) || !strings.ContainsAny(m.pattern, "^$*+?.([%-") {
		if i := strings.Index(m.subject[start:], m.pattern); i >= 0 {
			m.state.Work(i / 64)
			start, end = start+i, start+i+len(m.pattern)
		} else {
			m.state.Work(len(m.subject) / 64)
		}
	} else {
		start, end = m.search(start, m.cutAnchor())
	}
	if end == noMatch {
		return Return(l, lua.LNil)
	}
	return ReturnNumber(l, start+1) + ReturnNumber(l, end) + m.pushCaptures(m.count, start, end)
}

func match(l *lua.LState) int {
	m := newMatcher(l)
	start, end := m.search(m.startArg(), m.cutAnchor())
	if end == noMatch {
		return Return(l, lua.LNil)
	}
	return m.pushCaptures(max(m.count, 1), start, end)
}

func eachMatch(l *lua.LState) int {
	m, from := newMatcher(l), 0
	// The subject is an upvalue so that it counts as memory.
	return Return(l, l.NewClosure(func(l *lua.LState) int {
		m.l, m.depth = l, 0
		start, end := m.search(from, false)
		if end == noMatch {
			return 0
		}
		from = max(end, start+1)
		return m.pushCaptures(max(m.count, 1), start, end)
	}, l.Get(1), l.Get(2)))
}

func substitute(l *lua.LState) int {
	m, replacement := newMatcher(l), l.Get(3)
	if t := replacement.Type(); t != lua.LTTable && t != lua.LTFunction && !lua.LVCanConvToString(replacement) {
		BadArgument(l, 3, "string/function/table expected")
	}
	anchored, most := m.cutAnchor(), OptionalInt(l, 4, len(m.subject)+1)
	if anchored {
		most = min(most, 1)
	}
	out, copied, count := NewBuffer(l), 0, 0
	for from := 0; count < most; count++ {
		start, end := m.search(from, anchored)
		if end == noMatch {
			break
		}
		out.Add(m.subject[copied:start])
		m.replace(&out, replacement, start, end)
		copied, from = end, max(end, start+1)
	}
	out.Add(m.subject[copied:])
	return ReturnString(l, out.String()) + ReturnNumber(l, count)
}

func (m *matcher) replace(out *Buffer, replacement lua.LValue, start, end int) {
	var value lua.LValue
	switch replacement.Type() {
	case lua.LTTable:
		value = m.l.GetTable(replacement, m.capture(0, start, end))
	case lua.LTFunction:
		m.l.Push(replacement)
		m.l.Call(m.pushCaptures(max(m.count, 1), start, end), 1)
		value = m.l.Get(-1)
		m.l.Pop(1)
	default:
		template, _ := ToString(replacement)
		m.expand(out, template, start, end)
		return
	}
	text, ok := ToString(value)
	if !lua.LVAsBool(value) {
		text = m.subject[start:end]
	} else if !ok {
		Fail(m.l, "invalid replacement value (a %s)", value.Type())
	}
	out.Add(text)
}

func (m *matcher) expand(out *Buffer, template string, start, end int) {
	for {
		literal, rest, escaped := strings.Cut(template, "%")
		if out.Add(literal); !escaped {
			return
		}
		switch c := byteAt(rest, 0); {
		case c == '0':
			out.Add(m.subject[start:end])
		case inClass(c, 'd'):
			text, _ := ToString(m.capture(int(c-'1'), start, end))
			out.Add(text)
		default:
			out.Add(string([]byte{c}))
		}
		template = rest[min(1, len(rest)):]
	}
}
