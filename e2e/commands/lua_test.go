package commands

import (
	"os"
	"strings"
	"testing"

	"shoal/e2e/internal/differential"
)

// luaCases returns the runtime's own cases, and the line that goes before each.
func luaCases(t *testing.T) (prelude string, cases []string) {
	t.Helper()
	file, err := os.ReadFile("../../internal/script/testdata/valkey.txt")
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
