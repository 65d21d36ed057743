package commands

import (
	"testing"

	"shoal/e2e/internal/differential"
)

func TestHyperLogLog(t *testing.T) {
	for _, maxSparse := range []string{"100", "3000", "15000"} {
		t.Run("sparse up to "+maxSparse, func(t *testing.T) {
			differential.RunGenerator(t, differential.Config{"hll-sparse-max-bytes": maxSparse}, generateSketches)
		})
	}
}

func generateSketches(s *differential.Session) {
	keys := func(low, high int) []string {
		return s.Repeat(low, high, func() []string { return []string{s.Key("h", 8)} })
	}
	for range 600 {
		switch key := s.Key("h", 8); s.IntN(12) {
		case 0:
			s.Do("DEL", key)
		case 1:
			s.Do(append([]string{"PFMERGE", key}, keys(0, 2)...)...)
		case 2, 3:
			s.Do(append([]string{"PFCOUNT", key}, keys(0, 1)...)...)
		case 4, 5:
			s.Do("GET", key)
		case 6:
			s.Do("EXPIREAT", key, s.Between(4e9, 5e9))
		default:
			elements := s.Repeat(0, 1<<s.IntN(11), func() []string { return []string{s.Bytes(s.IntN(20))} })
			s.Do(append([]string{"PFADD", key}, elements...)...)
		}
	}
}
