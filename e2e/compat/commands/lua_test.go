package commands

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

// luaCases returns the runtime's own cases, and the line that goes before each.
func luaCases(t *testing.T) (prelude string, cases []string) {
	t.Helper()
	file, err := os.ReadFile("../../../internal/script/testdata/valkey.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(string(file), "\n") {
		if line != "" && line[0] != '#' && line[0] != '\t' {
			cases = append(cases, line)
		}
	}
	return cases[0] + " ", cases[1:]
}

func TestLuaCases(t *testing.T) {
	prelude, cases := luaCases(t)
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		for _, source := range cases {
			s.Do("EVAL", prelude+source, "0")
		}
		s.Do("EVAL", "redis.call('SET', KEYS[1], 1700000000000) return redis.call('GET', KEYS[1])", "1", "time")
		s.Do("EVAL", "redis.call('ZADD', KEYS[1], 1700000000000 * 0x1000 + 7, 'job') return redis.call('ZSCORE', KEYS[1], 'job')", "1", "delayed")
	})
}

// luaProgram writes random programs whose errors are all caught, to try the compiler.
type luaProgram struct{ differential.Dice }

func (p luaProgram) place() string {
	return p.Pick("a", "b", "c", "d", "up", "t.x", "t[1]", "t[n(a)]", "t[n(c)]", "proxy.x", "proxy[n(b)]")
}

// expand fills a template: each E is an expression, each P a place, each B a block.
func (p luaProgram) expand(depth int, templates ...string) string {
	var out strings.Builder
	for _, c := range p.Pick(templates...) {
		switch c {
		case 'E':
			out.WriteString(p.expression(depth - 1))
		case 'P':
			out.WriteString(p.place())
		case 'B':
			out.WriteString(p.block(depth - 1))
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}

func (p luaProgram) expression(depth int) string {
	if depth <= 0 || p.Chance(0.2) {
		return p.expand(0, "P", "P", "P", "nil", "true", "false", "1", "2", "'s'")
	}
	return p.expand(depth, "E and E", "E or E", "E and E or E", "(E)", "(E) == (E)", "(E) ~= (E)", "not (E)", "(n(E) < n(E))",
		"n(E) + n(E)", "n(E) % 3", "#all(E, E)", "(n(E) .. n(E))", "two(E, E)", "(two(E, E))", "o:second(E, E)", "select('#', E, E)",
		"({E, k = E, E})[2]", "({E, k = E}).k", "(function(a) return E end)(E)", "(function(...) local a, b = ... return E end)(E)",
		"#t", "-n(E)", "n(E) ^ 2 / n(E)", "(n(E) >= 3)", "(2 > n(E))", "#{E, E, E, two(E, E)}",
		"(function(c, ...) return two(...) end)(E, E, E)", "(function(...) return select(n(E) % 2 + 1, ...) end)(E, E, E)",
		"(function(...) return #{...}, ... end)(E, E)", "(function(d, ...) return arg.n, arg[1] end)(E, E)",
		"(function() P = E return E end)()", "counter(E)()", "kept[1](E)",
		"(box(E) + box(E))", "(n(E) * box(E))", "(-box(E))", "('s' .. box(E) .. 1)", "(box(E) == box(E))", "(box(E) <= box(E))",
		"(box(E) > box(E))", "box(E)(E)", "box(E).inherited",
		"echo(E, E)", "coroutine.wrap(function(b, ...) coroutine.yield(E, ...) end)(E, E)",
		"select(2, pcall(function() return (E) + P end))", "select(2, pcall(function() return P .. P end))",
		"select(2, pcall(function() return P(E) end))", "select(2, xpcall(function() return P.y.z end, string.upper))")
}

func (p luaProgram) block(depth int) string {
	if depth <= 0 {
		return p.expand(3, "P = E; ", "log(E); ")
	}
	return strings.Join(p.Repeat(1, 3, func() []string {
		return []string{p.expand(depth, "P = E; ", "P = E; ", "a, b = E, E; ", "t.x, c, up = E; ", "local c = E; ", "local a, d = E; ",
			"local b; ", "local d, c = E, E, E; ", "log(E, a, b, c, d); ", "keep(function() return a, c, d end); ",
			"if E then B end ", "if E then B elseif E then B else B end ", "do B end ", "pcall(function() B error() end); ",
			"for b = 1, 2 do B if E then B break end end ", "for _, d in ipairs{1, 2} do B end ",
			"while E do B break end ", "do local i = 0 repeat i = i + 1 B until i > 1 or E end ",
			"P, P = E, E; ", "P, P, P = E; ", "keep(function(v) c, a = v, E return c end); ", "collectgarbage(); ",
			"for k, v in pairs(t) do log(k, v) end ", "for a, c in coroutine.wrap(function() B coroutine.yield(1, E) B end) do B end ",
			"for d = 3, n(E) % 3 + 1, -1 do keep(function() d = n(d) return d end) B end ",
			"do local function f(i, ...) B if i > 0 then return f(i - 1, E, ...) end return ... end log(f(1)) end ",
			"log(coroutine.resume(coroutine.create(function(a) B error(E, 0) end), E)); ")}
	}), "")
}

func TestLuaPrograms(t *testing.T) {
	prelude, _ := luaCases(t)
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		for range 300 {
			s.Do("EVAL", prelude+fmt.Sprintf(`local out, kept, t, up = {}, {}, {}, 5
				local o = {second = function(_, _, v) return v end}
				local function n(v) return (tonumber(v) or 3) %% 7 + 1 end
				local function two(x, y) return y, x end
				local function log(...) out[#out + 1] = all(...) end
				local function keep(f) kept[#kept + 1] = f end
				keep(two)
				local function counter(v) return function() v = n(v) return v end end
				local echo = coroutine.wrap(function(x, y) while true do x, y = coroutine.yield(y, x) end end)
				local proxy = setmetatable({}, {__index = t, __newindex = function(_, k, v) log(k, v) t[k] = v end})
				local meta = {__index = function(x) return rawget(x, 1) end, __call = function(x, ...) return x[1], ... end}
				local function box(v) return setmetatable({v or false}, meta) end
				local function inside(x) return type(x) == 'table' and n(x[1]) or x end
				for _, event in ipairs{'add', 'mul', 'unm', 'concat', 'eq', 'lt'} do
					meta['__' .. event] = function(x, y) log(event, inside(x), inside(y)) return inside(x) ~= inside(y) and 4 or event == 'concat' and 5 end
				end
				local function main(a, b) local c, d = 3 %s log(a, b, c, d, up, t.x, t[1]) end
				main(1, false)
				for _, f in ipairs(kept) do log(f()) end
				return table.concat(out, ' ')`, luaProgram{s.Dice}.block(4)), "0")
		}
	})
}

func TestLuaPatterns(t *testing.T) {
	prelude, _ := luaCases(t)
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		some := func(parts ...string) string {
			return strings.Join(s.Repeat(0, 6, func() []string { return []string{s.Pick(parts...)} }), "")
		}
		for range 500 {
			s.Do("EVAL", prelude+`return {all(pcall(string.find, ARGV[1], ARGV[2])), all(pcall(string.gsub, ARGV[1], ARGV[2], '<%1>'))}`, "0",
				some("a", "b", "ab", "1", " ", "(", ")", "-", "]", "é"),
				some("a", "b", ".", "%a", "%D", "%s", "[a-b]", "[^%d]", "[", "]", "*", "+", "-", "?", "(", ")", "(.)", "()", "%1", "^", "$", "%b()", "%f[%w]", "%"))
		}
	})
}
