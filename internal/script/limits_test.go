package script

import (
	"strings"
	"testing"

	"shoal/internal/wire/resp"
)

func TestEndlessScriptsCanBeKilled(t *testing.T) {
	for _, source := range []string{
		`while true do end`,
		`while true do pcall(function() while true do end end) end`,
		`return pcall(function() while true do end end)`,
		`return xpcall(function() while true do end end, function() while true do end end)`,
		`return coroutine.resume(coroutine.create(function() while true do end end))`,
		`return coroutine.wrap(function() return pcall(function() while true do end end) end)()`,
		`local function f() return f() end f()`,
		`return pcall(string.find, ('a'):rep(100), ('a*'):rep(20) .. 'b')`,
		`return ('('):rep(1e5):find('%b()')`,
		`table.insert({}, -2^50, 1)`,
		`local t = {} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end return cjson.encode(t)`,
		`local t = {} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end return cmsgpack.pack(t)`,
		`local t = {} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end return t`,
	} {
		if got := eval(&host{patience: 50}, source); !strings.HasPrefix(got, "-ERR killed") {
			t.Errorf("%s\n got %.200s", source, got)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	for source, want := range map[string]string{
		`local function f() return 1 + f() end f()`:                                  "stack overflow",
		`local function f(...) return 1 + f(1, ...) end f()`:                         "stack overflow",
		`return setmetatable({}, {__index = function(t, k) return t[k] + 1 end}).x`:  "stack overflow",
		`local function f() return (('a'):gsub('.', f)) end f()`:                     "stack overflow",
		`local function f() error(select(2, pcall(f)), 0) end f()`:                   "C stack overflow",
		`local function f() coroutine.wrap(f)() end f()`:                             "C stack overflow",
		`local n = 1 local function f() return n + f() end pcall(f) n = 5 return -n`: ":-5",
		`return cjson.decode(('['):rep(1e6))`:                                        "too many nested",
		`cjson.decode_max_depth(1e9) return cjson.decode(('{"a":'):rep(1e6))`:        "too many nested",
		`return cmsgpack.unpack(('\145'):rep(1e6))`:                                  "nested deeper",
		`return ('a'):rep(1e5):find(('a?'):rep(1e5))`:                                "pattern too complex",
		"return " + strings.Repeat("{", 1e5) + strings.Repeat("}", 1e5):              "too many syntax levels",
		"return " + strings.Repeat("x+", 1e5) + "1":                                  "too many syntax levels",
		strings.Repeat("do ", 1e5) + strings.Repeat("end ", 1e5):                     "too many syntax levels",
	} {
		if got := eval(&host{}, source); !strings.Contains(got, want) {
			t.Errorf("%.200s\n got %.200s\nwant %s", source, got, want)
		}
	}
}

func evalWithin(t *testing.T, memory int, source string) string {
	t.Helper()
	s, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	in := newEvaluator()
	var out resp.Writer
	in.evaluate(s, &host{patience: 20_000, memory: poolOf(memory)}, nil, nil, &out)
	return spell(out)
}

func TestMemoryIsLimited(t *testing.T) {
	for _, source := range []string{
		`return pcall(string.rep, 'x', 2^40)`,
		`local s = 'x' while true do s = s .. s end`,
		`local t = {} while true do t[#t + 1] = {} end`,
		`local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(1e5) .. i end`,
		`local t = {} for i = 1, 1000 do t[i] = ('x'):rep(1e5) end`,
		`local t while true do t = {next = t} end`,
		`local t while true do t = {t} t[30000] = 1 t[30000] = nil end`,
		`local f while true do local g = f f = function() return g end end`,
		`local function grow() local t = {} while true do t[#t + 1] = {} end end local function f() return grow() end f()`,
		`local function spin(n) if n > 0 then return spin(n - 1) end return ('x'):rep(1e5) end local function f(n, ...) return 1 + f(n + 1, spin(3) .. n, ...) end f(1)`,
		`local function f(t, n) if n < 9 then return f(t, n + 1) end while true do t[#t + 1] = {} end end local function g() f({}, 0) end g()`,
		`local t = {} while true do local co = coroutine.wrap(function() local s = ('x'):rep(1e5) .. #t coroutine.yield() end) co() t[#t + 1] = co end`,
		`local s = ('x'):rep(1e4) return s:gsub('.', s)`,
		`return cjson.decode('[' .. ('{},'):rep(1e5) .. '1]')`,
		`return cmsgpack.unpack('\220\255\255' .. ('\129\205\127\0\1'):rep(65535))`,
		`local s, t = ('x'):rep(1e6), {} for i = 1, 100 do t[i] = s end return t`,
	} {
		if got := evalWithin(t, 4<<20, source); !strings.HasPrefix(got, "-ERR not enough memory") {
			t.Errorf("%s\n got %.200s", source, got)
		}
	}
}

func TestGarbageAndSharedStringsDoNotCount(t *testing.T) {
	source := `local s, t = ('x'):rep(1e5), {} for i = 1, 300 do t[i] = s local garbage = s .. i end return #t`
	if got := evalWithin(t, 4<<20, source); got != ":300" {
		t.Error(got)
	}
}

func TestNothingOutlivesARun(t *testing.T) {
	in := newEvaluator()
	var out resp.Writer
	for _, source := range []string{
		`cjson.encode_number_precision(2) redis.setresp(3) KEYS.x = 1 ARGV[3] = 1 pcall(function() getmetatable(cjson.null).x = 1 end) return 1`,
		`return {cjson.encode(1.234), false, KEYS.x or ARGV[3] or 0, getmetatable(cjson.null) or 0}`,
	} {
		s, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		in.evaluate(s, &host{}, nil, nil, &out)
	}
	if got, want := spell(out), ":1 *4 $5 1.234 $-1 :0 :0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
