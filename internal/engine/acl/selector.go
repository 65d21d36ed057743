package acl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/base/glob"
)

var errSyntax = errors.New("Syntax error")

// Selector is one set of permissions. A request must fit wholly inside one.
type Selector struct {
	commands commandSet
	// allKeys and allChannels stand in for any patterns.
	allKeys, allChannels bool
	keys                 []keyPattern
	channels             []string
	// databases counts only without allDatabases.
	allDatabases bool
	databases    []int
}

type keyPattern struct {
	glob   string
	grants Access
	// prefix says that the only special byte is a last star, as in most patterns.
	prefix bool
}

func (p *keyPattern) matches(key []byte) bool {
	if n := len(p.glob) - 1; p.prefix {
		return len(key) >= n && string(key[:n]) == p.glob[:n]
	}
	return glob.Match(p.glob, key)
}

func (s *Selector) clone() Selector {
	copied := *s
	copied.commands, copied.keys, copied.channels = s.commands.clone(), slices.Clone(s.keys), slices.Clone(s.channels)
	return copied
}

// size counts the rules that it takes to describe the selector.
func (s *Selector) size() int { return 1 + len(s.commands.rules) + len(s.keys) + len(s.channels) }

// isWord reports whether text can be one word of a line in the ACL file.
func isWord(text string) bool { return !strings.ContainsAny(text, blanks+"\x00") }

// apply takes a rule that is not empty.
func (s *Selector) apply(catalog *Catalog, rule string) error {
	switch lower := strings.ToLower(rule); {
	case lower == "allkeys", lower == "~*", lower == "resetkeys":
		s.allKeys, s.keys = lower != "resetkeys", nil
	case lower == "allchannels", lower == "&*", lower == "resetchannels":
		s.allChannels, s.channels = lower != "resetchannels", nil
	case lower == "alldbs", lower == "resetdbs":
		s.allDatabases, s.databases = lower == "alldbs", nil
	case lower == "allcommands", lower == "nocommands":
		s.commands = commandSet{base: lower == "allcommands"}
	case strings.HasPrefix(lower, "db="):
		return s.setDatabases(lower[len("db="):])
	case rule[0] == '+', rule[0] == '-':
		return s.commands.apply(catalog, lower)
	case rule[0] == '~', rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&':
		return s.addChannels(rule[1:])
	default:
		return errSyntax
	}
	return nil
}

func errAfterAll(what string) error {
	return fmt.Errorf("Adding a pattern after the * pattern (or the 'all%[1]s' flag) is not valid and does not have any effect. "+
		"Try 'reset%[1]s' to start with an empty list of %[2]s", what, strings.Replace(what, "keys", "patterns", 1))
}

var keyMarks = map[string]Access{"": Read | Write, "%R": Read, "%W": Write, "%RW": Read | Write, "%WR": Read | Write}

func (s *Selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAll("keys")
	}
	mark, pattern, found := strings.Cut(rule, "~")
	grants := keyMarks[strings.ToUpper(mark)]
	if !found || grants == 0 || !isWord(pattern) {
		return errSyntax
	}
	if i := slices.IndexFunc(s.keys, func(p keyPattern) bool { return p.glob == pattern }); i >= 0 {
		s.keys[i].grants |= grants
		return nil
	}
	fixed, starred := strings.CutSuffix(pattern, "*")
	s.keys = append(s.keys, keyPattern{pattern, grants, starred && !strings.ContainsAny(fixed, `*?[\`)})
	return nil
}

func (s *Selector) addChannels(pattern string) error {
	switch {
	case s.allChannels:
		return errAfterAll("channels")
	case !isWord(pattern):
		return errSyntax
	case !slices.Contains(s.channels, pattern):
		s.channels = append(s.channels, pattern)
	}
	return nil
}

func (s *Selector) setDatabases(list string) error {
	var databases []int
	for text := range strings.SplitSeq(list, ",") {
		n, err := strconv.ParseInt(text, 10, 32)
		if n < 0 || errors.Is(err, strconv.ErrRange) {
			return errors.New("The provided database ID is out of range")
		} else if err != nil {
			return errSyntax
		}
		databases = append(databases, int(n))
	}
	slices.Sort(databases)
	s.allDatabases, s.databases = false, slices.Compact(databases)
	return nil
}

// grantsEverywhere reports whether the selector gives that access to every key.
func (s *Selector) grantsEverywhere(access Access) bool {
	return s.allKeys || slices.ContainsFunc(s.keys, func(p keyPattern) bool { return p.glob == "*" && p.grants&access == access })
}

// Commands returns the rules on commands.
func (s *Selector) Commands() string { return s.commands.String() }

// Keys returns the rules on keys.
func (s *Selector) Keys() string {
	if s.grantsEverywhere(Read | Write) {
		return "~*" // alone, since no pattern may follow it
	}
	var rules []string
	for _, p := range s.keys {
		rules = append(rules, [...]string{Read: "%R~", Write: "%W~", Read | Write: "~"}[p.grants]+p.glob)
	}
	return strings.Join(rules, " ")
}

// Channels returns the rules on channels.
func (s *Selector) Channels() string {
	switch {
	case s.allChannels:
		return "&*"
	case len(s.channels) == 0:
		return ""
	}
	return "&" + strings.Join(s.channels, " &")
}

// Databases returns the rule on databases, or "" if none is allowed.
func (s *Selector) Databases() string {
	switch {
	case s.allDatabases:
		return "alldbs"
	case len(s.databases) == 0:
		return ""
	}
	var numbers []string
	for _, n := range s.databases {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return "db=" + strings.Join(numbers, ",")
}

// String returns rules that make this selector from a new one.
func (s *Selector) String() string {
	rules := []string{s.Keys()}
	if !s.allChannels {
		rules = append(rules, "resetchannels")
	}
	if rules = append(rules, s.Channels(), s.Databases()); s.Databases() == "" {
		rules = append(rules, "resetdbs")
	}
	rules = slices.DeleteFunc(rules, func(rule string) bool { return rule == "" })
	return strings.Join(append(rules, s.Commands()), " ")
}
