package acl

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

var (
	errUnknownName = errors.New("Unknown command or category name in ACL")
	errSubArgument = errors.New("Allowing first-arg of a subcommand is not supported")
)

// commandSet is the commands that a selector allows.
type commandSet struct {
	// base holds for each command whose index is not set in exceptions.
	base       bool
	exceptions []bool
	// partly lists the commands that are allowed with some first arguments only.
	partly []firstArgument
	// rules give this set when they follow +@all or -@all, as base says.
	rules []string
}

type firstArgument struct {
	command int
	word    []byte
}

func (s *commandSet) clone() commandSet {
	return commandSet{s.base, slices.Clone(s.exceptions), slices.Clone(s.partly), slices.Clone(s.rules)}
}

func (s *commandSet) allows(r *Request) bool {
	if s.base != (r.Command < len(s.exceptions) && s.exceptions[r.Command]) {
		return true
	}
	return len(r.Args) > 1 && slices.ContainsFunc(s.partly, func(f firstArgument) bool {
		return f.command == r.Command && bytes.EqualFold(f.word, r.Args[1])
	})
}

// apply takes a rule that is in lower case and starts with + or -.
func (s *commandSet) apply(catalog *Catalog, rule string) error {
	allow, name := rule[0] == '+', rule[1:]
	if name == "@all" {
		*s = commandSet{base: allow}
		return nil
	}
	ids := catalog.family(name)
	found := len(ids) > 0
	if category, ok := strings.CutPrefix(name, "@"); ok {
		ids, found = catalog.InCategory(category)
	}
	// A node without sentinel-port shares its users with those that have one.
	if parent, _, isSub := strings.Cut(name, "|"); isSub && parent == "sentinel" && isWord(name) {
		found = found || len(catalog.family(parent)) == 0
	}
	// In Redis DEBUG has no subcommands, so any word may be allowed after it.
	if !found && !Absent(name) && (!strings.HasPrefix(rule, "+debug|") || !isWord(name)) {
		if err := s.allowPartly(catalog, rule); err != nil {
			return err
		}
	}
	if s.exceptions == nil {
		s.exceptions = make([]bool, len(catalog.Commands))
	}
	for _, id := range ids {
		s.exceptions[id] = allow != s.base
	}
	s.partly = slices.DeleteFunc(s.partly, func(f firstArgument) bool { return slices.Contains(ids, f.command) })
	s.rules = append(slices.DeleteFunc(s.rules, func(earlier string) bool { return within(earlier[1:], name) }), rule)
	return nil
}

// allowPartly takes a rule such as +select|0.
func (s *commandSet) allowPartly(catalog *Catalog, rule string) error {
	bar := strings.LastIndexByte(rule, '|')
	if bar < 0 || rule[0] != '+' {
		return errUnknownName
	}
	name, word := rule[1:bar], rule[bar+1:]
	ids := catalog.family(name)
	switch {
	case len(ids) == 0:
		return errUnknownName
	case strings.Contains(name, "|"):
		return errSubArgument
	case word == "" || !isWord(word):
		return errSyntax
	case len(ids) > 1:
		return errUnknownName
	}
	s.partly = slices.DeleteFunc(s.partly, func(f firstArgument) bool { return f.command == ids[0] && string(f.word) == word })
	s.partly = append(s.partly, firstArgument{ids[0], []byte(word)})
	return nil
}

func (s *commandSet) String() string {
	base := "-@all"
	if s.base {
		base = "+@all"
	}
	return strings.Join(append([]string{base}, s.rules...), " ")
}
