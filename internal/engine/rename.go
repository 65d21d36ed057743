package engine

import (
	"fmt"
	"slices"
	"strings"
)

// Rename makes clients call a command by another name or, if that is "", by none.
// The log and ACL rules keep the declared name. Call it after Install, before any
// client is served.
func (e *Engine) Rename(from, to string) error {
	old := e.offered.Command([]byte(from))
	switch {
	case old == nil:
		return fmt.Errorf("there is no command %.40q", from)
	case to != "" && e.offered.Command([]byte(to)) != nil && !strings.EqualFold(from, to):
		return fmt.Errorf("the new name of %s is taken", old.Name)
	}
	specs := slices.DeleteFunc(slices.Clone(e.offered.specs), func(s *Spec) bool { return s == old })
	if to != "" {
		renamed := e.table.Command([]byte(old.Name)).renamed()
		renamed.called = capitals(to)
		specs = append(specs, renamed)
	}
	e.offered = &Table{specs: specs}
	e.offered.sort()
	for _, spec := range specs {
		*e.offered.bucket([]byte(spec.called)) = spec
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
