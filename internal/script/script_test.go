package script

import (
	"cmp"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shoal/internal/script/catalog"
	"shoal/internal/wire/resp"
)

// host answers a few commands, and kills a run after so many polls.
type host struct {
	patience int
	polls    int
	targets  Targets
	logged   string
	memory   *Pool
}

func (h *host) Call(args [][]byte, reply *resp.Writer) error {
	switch string(args[0]) {
	case "echo":
		reply.Bulk(args[1])
	case "get":
		reply.BulkString("token")
	case "set":
		reply.OK()
	case "del", "incr", "pexpire":
		reply.Int(1)
	case "raw":
		reply.Buf = append(reply.Buf, args[1]...)
	case "abort":
		return errors.New("ERR aborted")
	default:
		reply.Error("ERR unknown")
	}
	return nil
}

func (h *host) Permits(args [][]byte) (bool, error) { return string(args[0]) == "get", nil }
func (h *host) Propagate(to Targets)                { h.targets = to }
func (h *host) Log(level slog.Level, text string)   { h.logged = level.String() + " " + text }

func (h *host) Poll() error {
	if h.polls++; h.polls == h.patience {
		return errors.New("ERR killed")
	}
	return nil
}

func (h *host) Rest(d time.Duration) error {
	time.Sleep(d)
	return h.Poll()
}

func (h *host) Memory() *Pool { return cmp.Or(h.memory, plenty) }

func poolOf(limit int) *Pool { return NewPool(func() int { return limit }, new(atomic.Int64)) }

var plenty = poolOf(512 << 20)

func spell(out resp.Writer) string {
	return strings.TrimSpace(strings.ReplaceAll(string(out.Buf), "\r\n", " "))
}

var (
	someKeys = [][]byte{[]byte("lock:{orders}")}
	someArgs = [][]byte{[]byte("token"), []byte("100")}
)

func eval(h *host, source string) string {
	s, err := Compile(source)
	if err != nil {
		return "-" + err.Error()
	}
	out := resp.Writer{RESP3: true}
	s.Run(h, someKeys, someArgs, &out)
	return spell(out)
}

func TestConversions(t *testing.T) {
	for source, want := range map[string]string{
		`return {KEYS[1], #ARGV, 7.9, true, false, nil, 1}`:                "*5 $13 lock:{orders} :2 :7 :1 _",
		`return 'id'..(10/2)`:                                              "$3 id5",
		`return redis.call('echo', 1700000000000)`:                         "$13 1700000000000",
		`return server.call('echo', 2^53 - 1)`:                             "$16 9007199254740991",
		`return redis.call('set')`:                                         "+OK",
		`return redis.pcall('nope')`:                                       "-ERR unknown",
		"\nredis.call('nope')":                                             "-ERR unknown script: on @user_script:2.",
		`return {ok = 'a\r\n:1'}`:                                          "+a  :1",
		`return redis.call('raw', '*2\r\n$-1\r\n:-3\r\n')`:                 "*2 _ :-3",
		`return redis.call('raw', '%1\r\n$1\r\na\r\n~1\r\n,1.5\r\n')`:      "%1 $1 a ~1 ,1.5",
		`return redis.call('raw', '*2\r\n=5\r\ntxt:a\r\n(12\r\n')`:         "*2 =5 txt:a (12",
		`redis.setresp(3) return {true, false, redis.acl_check_cmd 'get'}`: "*3 #t #f #t",
		"#!lua flags=no-writes\r\nreturn 1":                                ":1",
		`local t = {} t[1] = t return t`:                                   "-ERR reached lua stack limit",
	} {
		if got := eval(&host{}, source); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestLibrariesAreOrdinaryValues(t *testing.T) {
	var constants strings.Builder
	for i := range 300 {
		constants.WriteString(strconv.Itoa(i) + ",")
	}
	for source, want := range map[string]string{
		`return {math.floor == _G.math.floor, redis.call == server.call, type == _G.type, string.len == ('').len}`: "*4 :1 :1 :1 :1",
		`local math = {floor = math.ceil} return math.floor(1.5)`:                                                  ":2",
		`local own = {floor = math.ceil} return (own or math).floor(1.5)`:                                          ":2",
		`local own = false return (own or math).floor(1.5)`:                                                        ":1",
		`local m = math local f = m.floor return m.ceil(f(1.5) + 0.5)`:                                             ":2",
		`local floor = 'ceil' return math[floor](1.5)`:                                                             ":2",
		`return loadstring('return math.floor')() == math.floor`:                                                   ":1",
		`return coroutine.wrap(function() return redis.call('get') end)()`:                                         "$5 token",
		`return type(math.nothing)`:                                                                                "$3 nil",
		`local t = {` + constants.String() + `} return math.max(#t, 1)`:                                            ":300",
		`math.floor = 1`:      "-ERR user_script:1: Attempt to modify a readonly table script: on @user_script:1.",
		`return math.floor()`: "-ERR user_script:1: bad argument #1 to 'floor' (number expected, got no value) script: on @user_script:1.",
	} {
		if got := eval(&host{}, source); got != want {
			t.Errorf("%.100s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestSettingsReachTheHost(t *testing.T) {
	h := &host{}
	eval(h, `redis.set_repl(redis.REPL_AOF) redis.log(redis.LOG_WARNING, 'a', 1.5)`)
	if h.targets != ToAOF || h.logged != "WARN a 1.5" {
		t.Errorf("host has %+v", h)
	}
}

func TestLibrary(t *testing.T) {
	source, err := catalog.ParseLibrary(`#!lua name=counter
		local calls = 0
		redis.register_function{function_name = 'Next', flags = {'no-writes'}, callback = function(keys, args)
			calls = calls + 1
			return {calls, redis.call('echo', string.upper(args[1]))}
		end}`)
	if err != nil {
		t.Fatal(err)
	}
	lib, err := LoadLibrary(source, plenty)
	if err != nil {
		t.Fatal(err)
	}
	f := lib.Functions[0]
	if f.Name != "Next" || f.Flags != NoWrites || f.Library != lib {
		t.Errorf("loaded %+v", f)
	}
	var out resp.Writer
	f.Run(&host{}, nil, someArgs, &out)
	f.Run(&host{}, nil, someArgs, &out)
	lib.idle = nil // as if all were busy
	f.Run(&host{}, nil, someArgs, &out)
	if got, want := spell(out), "*2 :1 $5 TOKEN *2 :2 $5 TOKEN *2 :1 $5 TOKEN"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkRun(b *testing.B) {
	for name, source := range map[string]string{
		"unlock": `if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0`,
		"limit": `local n = redis.call('incr', KEYS[1])
			if n == 1 then redis.call('pexpire', KEYS[1], 1000) end
			return n <= tonumber(ARGV[2])`,
	} {
		b.Run(name, func(b *testing.B) {
			s, err := Compile(source)
			if err != nil {
				b.Fatal(err)
			}
			h, out := &host{}, &resp.Writer{}
			b.ReportAllocs()
			for b.Loop() {
				out.Buf = out.Buf[:0]
				s.Run(h, someKeys, someArgs, out)
			}
		})
	}
}

func TestTheHostCanEndARun(t *testing.T) {
	for _, source := range []string{
		`redis.pcall('abort') return 1`,
		`pcall(redis.call, 'abort') return 1`,
		`xpcall(function() redis.call('abort') end, function() redis.log(3, 'handled') end) return 1`,
		`coroutine.resume(coroutine.create(function() pcall(redis.call, 'abort') end)) return 1`,
		`return ('a'):gsub('a', function() load(function() redis.call('abort') end) end)`,
	} {
		h := &host{}
		if got := eval(h, source); !strings.HasPrefix(got, "-ERR aborted") || h.logged != "" {
			t.Errorf("%s\n got %s, and logged %q", source, got, h.logged)
		}
	}
}

func loadFunction(t testing.TB, body string) *Function {
	t.Helper()
	source, err := catalog.ParseLibrary("#!lua name=test\n" + body)
	if err != nil {
		t.Fatal(err)
	}
	lib, err := LoadLibrary(source, plenty)
	if err != nil {
		t.Fatal(err)
	}
	return lib.Functions[0]
}

// Each keeps the first call's argument, which the calls between must not overwrite.
func TestWhatAFunctionStoresOutlastsItsRun(t *testing.T) {
	for _, c := range []struct{ locals, store, read string }{
		{`local v`, `v = x`, `v`},
		{`local t = {}`, `t.v = x`, `t.v`},
		{`local t = {v = 1}`, `t.v = {x}`, `t.v[1]`},
		{`local t = {1}`, `t[1] = x`, `t[1]`},
		{`local t = {}`, `t[x] = true`, `next(t)`},
		{`local t = {}`, `table.insert(t, x)`, `t[1]`},
		{`local t = {}`, `setmetatable(t, {__index = function() return x end})`, `t.v`},
		{`local v = 'fir' local w = v .. 'st'`, `local t = {[x] = 1} t[w] = 2`, `next{[w] = 1}`},
		{`local co`, `co = coroutine.wrap(function(v) while true do coroutine.yield(v) end end) co(x)`, `co()`},
	} {
		f := loadFunction(t, c.locals+` redis.register_function('f', function(_, args) local x = args[1]
			if x == 'fir' .. args[2] then `+c.store+` end
			local junk = {{'a' .. x}, {[x .. 'b'] = function() return x end}}
			return (`+c.read+`) end)`)
		var out resp.Writer
		for _, arg := range []string{"first", "other", "third"} {
			f.Run(&host{}, nil, [][]byte{[]byte(arg), []byte("st")}, &out)
		}
		if got := spell(out); got != "$5 first $5 first $5 first" {
			t.Errorf("%s gave %s", c.store, got)
		}
	}
}

func TestARetiredLibraryLeavesNothingAndStillRuns(t *testing.T) {
	var out resp.Writer
	for _, name := range []string{"one", "two"} {
		f := loadFunction(t, `local t = {'`+name+`'} redis.register_function('f', function() t[#t + 1] = {} return t[1] .. #t end)`)
		f.Run(&host{}, nil, nil, &out)
		f.Library.Retire()
		f.Run(&host{}, nil, nil, &out)
		f.Run(&host{}, nil, nil, &out)
		f.Library.Retire()
	}
	if got, want := spell(out), "$4 one2 $4 one2 $4 one3 $4 two2 $4 two2 $4 two3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAShortScriptAllocatesNothing(t *testing.T) {
	s, err := Compile(`local job = cjson.decode('{"a":[1,2],"b":"c"}')
		local function key(name) return KEYS[1] .. ':' .. name .. #job.a end
		return {redis.call('set', key('x'), cmsgpack.pack(job), 1.5), string.format('%s %d', cjson.encode(job), 1)}`)
	if err != nil {
		t.Fatal(err)
	}
	e, h, out := newEvaluator(), &host{}, &resp.Writer{}
	if n := testing.AllocsPerRun(100, func() {
		out.Buf = out.Buf[:0]
		e.evaluate(s, h, someKeys, someArgs, out)
	}); n != 0 {
		t.Errorf("it allocates %v times, and gives %q", n, out.Buf)
	}
}

func BenchmarkLoadAndCall(b *testing.B) {
	h, out := &host{}, &resp.Writer{}
	b.ReportAllocs()
	for b.Loop() {
		out.Buf = out.Buf[:0]
		f := loadFunction(b, `redis.register_function('limit', function(keys, args)
			local count, most = redis.call('incr', keys[1]), tonumber(args[2])
			if count == 1 then redis.call('pexpire', keys[1], 1000) end
			return {count <= most, math.max(0, most - count), redis.call('get', keys[1] .. ':owner')}
		end)`)
		f.Run(h, someKeys, someArgs, out)
		f.Library.Retire()
	}
}
