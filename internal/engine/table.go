package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/base/secret"
)

// Table finds commands by name. It does not change once it is built.
type Table struct {
	specs   []*Spec
	buckets [2048]*Spec // open addressing, so that a lookup copies no name
}

// NewTable builds a table from copies of the specs. Subcommands of one command
// may come from several of them. It panics if a name stands twice.
func NewTable(specs []*Spec) *Table {
	t := &Table{}
	for _, declared := range specs {
		bucket := t.bucket([]byte(declared.Name))
		if *bucket == nil {
			*bucket = declared.resolve("")
			t.specs = append(t.specs, *bucket)
		} else if len(declared.Subcommands) == 0 {
			panic("command: " + declared.Name + " is declared twice")
		}
		parent := *bucket
		for _, sub := range declared.Subcommands {
			if parent.Subcommand([]byte(sub.Name)) != nil {
				panic("command: " + parent.Name + " " + sub.Name + " is declared twice")
			}
			resolved := sub.resolve(parent.fullName + "|")
			resolved.Group, resolved.parent = cmp.Or(resolved.Group, parent.Group), parent
			parent.Subcommands = append(parent.Subcommands, resolved)
		}
	}
	t.sort()
	return t
}

func (t *Table) sort() {
	slices.SortFunc(t.specs, func(a, b *Spec) int { return cmp.Compare(a.Name, b.Name) })
}

func (s *Spec) resolve(prefix string) *Spec {
	resolved := *s
	resolved.fullName, resolved.Subcommands = prefix+strings.ToLower(s.Name), nil
	resolved.called, resolved.brief = s.Name, prefix == "" && s.isBrief()
	if len(s.Keys) > 0 && s.FindKeys == nil {
		if k := s.Keys[0]; k.Access != NotKey && k.Keyword == "" && !k.Counted && k.Index < max(s.Arity, -s.Arity) {
			resolved.firstKey, resolved.onlyKey = k.Index, len(s.Keys) == 1 && k.Last == 0
		}
	}
	resolved.groups = resolved.mayGroup()
	return &resolved
}

func (t *Table) bucket(name []byte) **Spec {
	var hash uint
	for _, c := range name[:min(len(name), 32)] {
		hash = hash*37 + uint(c|0x20)
	}
	for ; ; hash++ {
		if bucket := &t.buckets[hash%uint(len(t.buckets))]; *bucket == nil || Is(name, (*bucket).called) {
			return bucket
		}
	}
}

// All returns the commands in the order of their names.
func (t *Table) All() []*Spec { return t.specs }

// Command returns the command with that name in any letter case, or nil.
func (t *Table) Command(name []byte) *Spec { return *t.bucket(name) }

// Subcommand returns the subcommand with that name in any letter case, or nil.
func (s *Spec) Subcommand(name []byte) *Spec {
	for _, sub := range s.Subcommands {
		if Is(name, sub.Name) {
			return sub
		}
	}
	return nil
}

// maxQuoted bounds how much of a request an error repeats.
const maxQuoted = 128

// Find returns the command or subcommand that a request names. The error says
// that there is none, or that the number of arguments is wrong for it.
func (t *Table) Find(args [][]byte) (*Spec, error) {
	spec := t.Command(args[0])
	if spec == nil {
		return nil, unknownCommand(args)
	}
	if len(spec.Subcommands) > 0 && len(args) > 1 {
		sub := spec.Subcommand(args[1])
		if sub == nil {
			return nil, Error(fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.", secret.Hide(string(clip(args[1], maxQuoted)), secret.Mask), spec.Name))
		}
		spec = sub
	}
	if !spec.Takes(len(args)) {
		return spec, spec.WrongArity()
	}
	return spec, nil
}

// WrongArity returns the error for a wrong number of arguments.
func (s *Spec) WrongArity() error {
	return Error("ERR wrong number of arguments for '" + s.fullName + "' command")
}

// unknownCommand repeats no password, since clients log their errors.
func unknownCommand(args [][]byte) error {
	var words []string
	for size := 0; len(words) < len(args) && size < 3*maxQuoted; size += len(words[len(words)-1]) + len("'' ") {
		words = append(words, string(clip(args[len(words)], maxQuoted)))
	}
	words = secret.HideInCommand(words)
	var quoted []byte
	for _, word := range words[1:] {
		if len(quoted) >= maxQuoted {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", clip([]byte(word), maxQuoted-len(quoted)))
	}
	return Error(fmt.Sprintf("ERR unknown command '%s', with args beginning with: %s", words[0], quoted))
}

func clip(b []byte, n int) []byte { return b[:min(len(b), n)] }

// Is reports whether arg is word in any letter case. word must be in capitals.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if c != word[i] && (c-'a' >= 26 || c-('a'-'A') != word[i]) {
			return false
		}
	}
	return true
}
