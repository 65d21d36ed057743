// Package infosum makes the INFO of a cluster out of those of its masters. It
// owns the rule for each field, and imports only the engine's way to spell a size.
package infosum

import (
	"cmp"
	"slices"
	"strings"
)

// Report is the sections of an INFO, in their order.
type Report struct{ sections []*section }

type section struct {
	heading string
	names   []string
	// values has, for each name, those of the masters that gave one. After Sum it has only the result.
	values map[string][]string
}

// Sum combines the replies to INFO.
func Sum(texts []string) *Report {
	r := new(Report)
	for _, text := range texts {
		var s *section
		for line := range strings.Lines(text) {
			line = strings.TrimRight(line, "\r\n")
			if heading, ok := strings.CutPrefix(line, "# "); ok {
				s = r.section(heading)
			} else if name, value, ok := strings.Cut(line, ":"); ok && s != nil {
				s.put(name, append(s.values[name], value))
			}
		}
	}
	for _, s := range r.sections {
		for name, values := range s.values {
			s.values[name] = []string{combine(name, values)}
		}
		s.derive()
	}
	return r
}

func (r *Report) find(heading string) *section {
	if i := slices.IndexFunc(r.sections, func(s *section) bool { return s.heading == heading }); i >= 0 {
		return r.sections[i]
	}
	return nil
}

func (r *Report) section(heading string) *section {
	s := r.find(heading)
	if s == nil {
		s = &section{heading: heading, values: map[string][]string{}}
		r.sections = append(r.sections, s)
	}
	return s
}

func (s *section) put(name string, values []string) {
	if s.values[name] == nil {
		s.names = append(s.names, name)
	}
	s.values[name] = values
}

func (s *section) get(name string) string { return cmp.Or(s.values[name]...) }

// Get returns a field's value, or "".
func (r *Report) Get(heading, name string) string {
	if s := r.find(heading); s != nil {
		return s.get(name)
	}
	return ""
}

// Set adds or replaces fields, each given as its name and its value.
func (r *Report) Set(heading string, pairs ...string) {
	s := r.section(heading)
	for pair := range slices.Chunk(pairs, 2) {
		s.put(pair[0], pair[1:])
	}
}

// Clear empties a section, which keeps its place.
func (r *Report) Clear(heading string) {
	if s := r.find(heading); s != nil {
		s.names, s.values = nil, map[string][]string{}
	}
}

// Remove leaves sections out.
func (r *Report) Remove(headings ...string) {
	r.sections = slices.DeleteFunc(r.sections, func(s *section) bool { return slices.Contains(headings, s.heading) })
}

func (r *Report) String() string {
	var text strings.Builder
	for i, s := range r.sections {
		if i > 0 {
			text.WriteString("\r\n")
		}
		text.WriteString("# " + s.heading + "\r\n")
		for _, name := range s.names {
			text.WriteString(name + ":" + s.get(name) + "\r\n")
		}
	}
	return text.String()
}
