package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/engine/acl"
)

// ApplyRenames follows the rename-command lines of the settings. Call it after
// Install, before any client is served.
func (p *Port) ApplyRenames() error {
	for _, line := range p.engine.Settings.Current().Renames {
		if len(line.Words) != 2 {
			return fmt.Errorf("%s: rename-command takes two names, not %d", line.Origin, len(line.Words))
		}
		if err := p.Rename(line.Words[0], line.Words[1]); err != nil {
			return fmt.Errorf("%s: rename-command: %w", line.Origin, err)
		}
	}
	return nil
}

// Rename makes clients call a command by another name or, if that is "", by none.
// The log and ACL rules keep the declared name.
func (p *Port) Rename(from, to string) error {
	old := p.offered.Command([]byte(from))
	switch {
	case old == nil && acl.Absent(strings.ToLower(from)):
		return nil
	case old == nil:
		return fmt.Errorf("there is no command %.40q", from)
	case to != "" && p.offered.Command([]byte(to)) != nil && !strings.EqualFold(from, to):
		return fmt.Errorf("the new name of %s is taken", old.Name)
	}
	specs := slices.DeleteFunc(slices.Clone(p.offered.specs), func(s *Spec) bool { return s == old })
	if to != "" {
		renamed := p.table.Command([]byte(old.Name)).renamed()
		renamed.called = capitals(to)
		specs = append(specs, renamed)
	}
	p.offered = &Table{specs: specs}
	p.offered.sort()
	for _, spec := range specs {
		*p.offered.bucket([]byte(spec.called)) = spec
	}
	return nil
}

// capitals changes only the letters of ASCII, as Is does.
func capitals(name string) string {
	upper := []byte(name)
	for i, c := range upper {
		if 'a' <= c && c <= 'z' {
			upper[i] -= 'a' - 'A'
		}
	}
	return string(upper)
}

// renamed returns a copy whose handlers, and so the log, see the declared name.
func (s *Spec) renamed() *Spec {
	name := []byte(s.Name)
	wrap := func(declared *Spec) *Spec {
		spec := *declared
		spec.disguised, spec.Subcommands = true, nil
		if declared.Run != nil {
			spec.Run = func(c *Call) error {
				c.Args[0] = name
				return declared.Run(c)
			}
		}
		return &spec
	}
	parent := wrap(s)
	for _, sub := range s.Subcommands {
		parent.Subcommands = append(parent.Subcommands, wrap(sub))
	}
	return parent
}

// undisguise returns the arguments of a request with the name by which every node knows its command.
func (s *Spec) undisguise(args [][]byte) [][]byte {
	if !s.disguised {
		return args
	}
	return slices.Concat([][]byte{[]byte(cmp.Or(s.parent, s).Name)}, args[1:])
}
