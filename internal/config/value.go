package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// value is a setting's type: how its text reaches a field of Settings, and
// comes back. The errors of parse are worded as CONFIG SET replies with them.
type value struct {
	// parse replaces a slice and never writes into it: older Settings share it.
	parse  func(*Settings, string) error
	format func(*Settings) string
	// syntax describes the accepted text on the reference page.
	syntax string
	// list is set when the text is any number of words rather than one.
	list bool
	// addsUp is set when a file's repeated lines are joined, not replaced.
	addsUp bool
	// secret is set when the text must stay out of logs, errors and wildcards.
	secret bool
	// lines is set for a setting that keeps each use apart.
	lines func(*Settings) *[]Line
}

// typed builds a value from a field and the two conversions of its type.
func typed[T any](field func(*Settings) *T, syntax string, parse func(string) (T, error), format func(T) string) value {
	return value{
		syntax: syntax,
		format: func(s *Settings) string { return format(*field(s)) },
		parse: func(s *Settings, text string) error {
			parsed, err := parse(text)
			if err == nil {
				*field(s) = parsed
			}
			return err
		},
	}
}

func (v value) asList() value {
	v.list = true
	return v
}

func boolean(field func(*Settings) *bool) value {
	return typed(field, "yes, no", func(text string) (bool, error) {
		yes := strings.EqualFold(text, "yes")
		if !yes && !strings.EqualFold(text, "no") {
			return false, errors.New("argument must be 'yes' or 'no'")
		}
		return yes, nil
	}, func(on bool) string {
		if on {
			return "yes"
		}
		return "no"
	})
}

type number interface{ ~int | ~int64 }

func integer[T number](field func(*Settings) *T, low, high int64) value {
	return scaled(field, "", 1, parseInteger, low, high)
}

// memory is a count of bytes, which may carry a unit.
func memory[T number](field func(*Settings) *T, low, high int64) value {
	return scaled(field, "bytes, ", 1, ParseMemory, low, high)
}

func seconds(field func(*Settings) *time.Duration, low, high int64) value {
	return scaled(field, "seconds, ", time.Second, parseInteger, low, high)
}

func milliseconds(field func(*Settings) *time.Duration, low, high int64) value {
	return scaled(field, "milliseconds, ", time.Millisecond, parseInteger, low, high)
}

func scaled[T number](field func(*Settings) *T, label string, unit T, parse func(string) (int64, error), low, high int64) value {
	syntax := fmt.Sprintf("%s%d to %d", label, low, high)
	if high == math.MaxInt32 || high == math.MaxInt64 {
		syntax = fmt.Sprintf("%s%d or more", label, low)
	}
	high = min(high, math.MaxInt64/int64(unit))
	return typed(field, syntax, func(text string) (T, error) {
		n, err := parse(text)
		if err == nil && (n < low || n > high) {
			err = fmt.Errorf("argument must be between %d and %d inclusive", low, high)
		}
		return T(n) * unit, err
	}, func(n T) string { return strconv.FormatInt(int64(n/unit), 10) })
}

func parseInteger(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != text {
		return 0, errors.New("argument couldn't be parsed into an integer")
	}
	return n, nil
}

var memoryUnits = map[string]int64{
	"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30,
}

// ParseMemory reads a size as the settings spell one, such as 64mb.
func ParseMemory(text string) (int64, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	unit, known := memoryUnits[strings.ToLower(suffix)]
	n, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	if err != nil || !known || n > math.MaxInt64/unit {
		return 0, errors.New("argument must be a memory value")
	}
	return n * unit, nil
}

// oneOf is a word from a fixed set, stored in lower case.
func oneOf[T ~string](field func(*Settings) *T, choices ...T) value {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	syntax := strings.Join(names, ", ")
	return typed(field, syntax, func(text string) (T, error) {
		choice := T(strings.ToLower(text))
		if !slices.Contains(choices, choice) {
			return "", fmt.Errorf("argument(s) must be one of the following: %s", syntax)
		}
		return choice, nil
	}, func(choice T) string { return string(choice) })
}

// checked is a string that check accepts.
func checked(field func(*Settings) *string, syntax string, check func(string) error) value {
	return typed(field, syntax,
		func(text string) (string, error) { return text, check(text) },
		func(text string) string { return text })
}

func text(field func(*Settings) *string, syntax string) value {
	return checked(field, syntax, func(string) error { return nil })
}

// fileName is a name inside Dir, which cannot lead out of it.
func fileName(field func(*Settings) *string) value {
	return checked(field, "file name", func(name string) error {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\\\r\n\x00") {
			return errors.New("argument can't be a path, just a filename")
		}
		return nil
	})
}
