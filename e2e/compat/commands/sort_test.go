package commands

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/differential"
)

func TestSort(t *testing.T) {
	differential.RunGenerator(t, nil, func(s *differential.Session) {
		// Valkey leaves the order of elements that tie under BY and ALPHA open, so
		// each has a weight of its own.
		for element, weight := range s.Perm(40) {
			name := strconv.Itoa(element)
			s.Do("SET", "weight:"+name, strconv.Itoa(weight))
			s.Do("HSET", "row:"+name, "weight", strconv.Itoa(-weight), s.Pick("a", "b"), s.Pick("", "text"))
			s.Do(s.Pick("LPUSH", "RPUSH"), "list", name, s.Between(0, 39))
			s.Do("SADD", "set", name)
			s.Do("ZADD", "zset", s.Between(0, 9), name)
		}
		s.Do("RPUSH", "words", "b", "", " 1", "a", "1e3")
		for range 600 {
			key := s.Pick("list", "set", "zset", "missing", "row:1")
			command := s.Options([]string{s.Pick("SORT", "SORT", "SORT_RO"), key}, 0.3,
				"ASC", "DESC", "ALPHA", "STORE "+s.Key("out", 3), "LIMIT "+s.Between(-2, 45)+" "+s.Between(-2, 45),
				"BY "+s.Pick("weight:*", "row:*->weight", "nosort"),
				"GET #", "GET "+s.Pick("weight:*", "row:*->a", "row:*->", "row:*", "weight:*->a", "fixed"))
			s.Do(command...)
		}
		s.Do("SORT", "words")
		s.Do("SORT", "words", "BY", "missing:*", "DESC")
		s.Do("SORT", "list", "LIMIT", "0", "x")
		s.Do("SORT", "list", "STORE", "list")
	})
}
