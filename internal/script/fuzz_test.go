package script

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shoal/internal/wire/resp"
)

// survive runs a script within small limits. Whatever it does, it must give one
// reply and leave the interpreter fit for the next.
func survive(t *testing.T, source string, args ...[]byte) string {
	t.Helper()
	s, err := Compile(source)
	if err != nil {
		return err.Error()
	}
	var out resp.Writer
	s.Run(&host{patience: 20, memory: poolOf(4 << 20)}, nil, args, &out)
	if size, err := new(resp.Scanner).Next(out.Buf); size != len(out.Buf) || size == 0 || err != nil {
		t.Fatalf("%q with %q gave %q", source, args, out.Buf)
	}
	if got := eval(&host{}, `local t = {k = 'a' .. #KEYS} return {t.k, pcall(error, 1)}`); got != "*3 $2 a1 _ $1 1" {
		t.Fatalf("after %q with %q, a script gave %s", source, args, got)
	}
	return spell(out)
}

// mutants returns seeded variations of some inputs: parts are dropped, doubled,
// changed, or taken from another.
func mutants(inputs []string, count int) []string {
	dice := rand.New(rand.NewPCG(1, 2))
	part := func(s string) (from, to int) {
		from = dice.IntN(len(s) + 1)
		return from, min(from+dice.IntN(8), len(s))
	}
	all := slices.Clone(inputs)
	for range count {
		s, other := all[dice.IntN(len(all))], inputs[dice.IntN(len(inputs))]
		from, to := part(s)
		otherFrom, otherTo := part(other)
		choices := []string{"", s[from:to] + s[from:to], string([]byte{byte(dice.Uint32())}), other[otherFrom:otherTo]}
		all = append(all, s[:from]+choices[dice.IntN(len(choices))]+s[to:])
	}
	return all
}

func FuzzSource(f *testing.F) {
	prelude, cases := recordedCases(f)
	var sources []string
	for _, c := range cases {
		if !strings.Contains(c.source, "'raw'") {
			sources = append(sources, c.source)
		}
	}
	for _, source := range mutants(sources, 1500) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if !strings.Contains(source, "raw'") { // which has the test's host give any bytes as a reply
			survive(t, prelude+source)
		}
	})
}

func FuzzPatterns(f *testing.F) {
	for _, pattern := range mutants([]string{"^(%a+):(%d+):()", "%b()[^%s]-$", "%f[%w](.-)%1", "[]a-c%]]*x?", "%5.2s%-8.3f%#x%q%c"}, 500) {
		f.Add("key:12:(a(b)) abab\x00]", pattern)
	}
	f.Fuzz(func(t *testing.T, subject, pattern string) {
		got := survive(t, `local s, p = ARGV[1], ARGV[2]
			pcall(string.gsub, s, p, p) pcall(string.format, p, s, 1.5, -1, s, 65)
			pcall(function() for _ in s:gmatch(p) do end end)
			local ok, first, last = pcall(string.find, s, p)
			return not (ok and first) or first >= 1 and last >= first - 1 and last <= #s`, []byte(subject), []byte(pattern))
		if got != ":1" && !strings.HasPrefix(got, "-ERR killed") && !strings.HasPrefix(got, "-ERR not enough memory") {
			t.Errorf("%q in %q gave %s", pattern, subject, got)
		}
	})
}

// What a codec has decoded and can encode, it must decode to the same again.
func FuzzCodecs(f *testing.F) {
	for _, data := range mutants([]string{
		`{"a":[1,-2.5e1,null,false,{}],"b":"\u00e9\ud83d\ude00\n","c":0x1f}`,
		"\x83\xa1a\x93\x01\xc0\xcb\xff\xff\x00\x00\x00\x00\x00\x01\xd1\xff\x38\xd9\x02ab\xde\x00\x01\xc3\xca\x3f\xc0\x00\x00\xdc\x00\x01\xc2",
		">!4bHi3<Ldfsbc0x",
	}, 1000) {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := survive(t, `local data = ARGV[1]
			local function same(a, b, depth)
				if type(a) ~= 'table' or depth > 14 then return depth > 14 or tostring(a) == tostring(b) end
				for k, v in pairs(a) do
					if type(k) ~= 'table' and not same(v, b[k], depth + 1) then return false end
				end
				return true
			end
			local function stable(decode, encode)
				local decoded, value = pcall(decode, data)
				local encoded, again = pcall(encode, value)
				return not (decoded and encoded) or value == 0 or same(value, (decode(again)), 0)
			end
			pcall(struct.size, data) pcall(struct.pack, data, 1, 2, 3, 4, 5, 6, 'a', 1, 'b')
			pcall(function() return type(struct.unpack(data, data:rep(4))) end)
			pcall(struct.unpack, 'dfd', data) pcall(cmsgpack.unpack_limit, data, 3, 1)
			return stable(cjson.decode, cjson.encode) and stable(cmsgpack.unpack, cmsgpack.pack)`, data)
		if got != ":1" && !strings.HasPrefix(got, "-ERR killed") && !strings.HasPrefix(got, "-ERR not enough memory") {
			t.Errorf("%q gave %s", data, got)
		}
	})
}
