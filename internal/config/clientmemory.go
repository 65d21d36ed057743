package config

import (
	"errors"
	"strconv"
	"strings"
)

// Share is a number of bytes, or a percentage of maxmemory. Zero means the default.
type Share struct {
	amount  int64
	percent bool
}

// IsPercent reports whether it depends on maxmemory.
func (s Share) IsPercent() bool { return s.percent }

// ClientMemoryLimit returns maxmemory-clients in bytes, or 0 if the default budget applies.
func (s *Settings) ClientMemoryLimit() int64 {
	// Below this, no client could send the command that raises it.
	const least = 128 << 10
	limit := s.MaxMemoryClients.amount
	if s.MaxMemoryClients.percent {
		limit *= s.MaxMemory / 100
	}
	if limit == 0 {
		return 0
	}
	return max(limit, least)
}

func share(field func(*Settings) *Share) value {
	return typed(field, "bytes, or 1% to 100%", func(text string) (Share, error) {
		digits, percent := strings.CutSuffix(text, "%")
		if !percent {
			amount, err := ParseMemory(text)
			return Share{amount: amount}, err
		}
		amount, err := parseInteger(digits)
		if err != nil || amount < 0 || amount > 100 {
			return Share{}, errors.New("percentage argument must be less or equal to 100")
		}
		return Share{amount, true}, nil
	}, func(s Share) string {
		if s.percent {
			return strconv.FormatInt(s.amount, 10) + "%"
		}
		return strconv.FormatInt(s.amount, 10)
	})
}
