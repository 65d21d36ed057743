// Package config owns the server's settings: one table that gives each its
// name, type, default and meaning, and from which the settings file, the
// environment, the flags, CONFIG GET, CONFIG SET and the reference page are all
// served. Of Shoal it may import only database, disk, glob, secret and words.
package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Settings is the value of every setting at one moment. It is never changed
// once published, so a reader needs no lock and must not write to it.
type Settings struct {
	General
	Network
	Permissions
	TLS
	Cluster
	Proxy
	Sentinel
	Replication
	Persistence
	Memory
	Tier
	Encodings
	Diagnostics

	// texts holds what was given for the settings that have no field.
	texts map[string]string
}

// Path resolves a file name from the settings against Dir.
func (s *Settings) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Dir, name)
}

// effect says what giving a setting does. Zero is none of them, so that a row cannot leave it out.
type effect int

const (
	ignored effect = iota + 1 // accepted, and reported as having no effect
	works
	refused // only the default is accepted: ignoring more would leave the server open
)

// change says whether CONFIG SET may touch a setting.
type change int

const (
	anyTime change = iota
	atStart
	protected // at start only, because it names a place that the server writes to
)

// setting is one row of the table.
type setting struct {
	name    string
	aliases []string
	effect  effect
	change  change
	initial string
	value   value
	doc     string
}

// topic is a group of settings, and a section of the reference page.
type topic struct {
	title    string
	settings []setting
}

func topics() []topic {
	return []topic{
		{"General", generalSettings()},
		{"Network", networkSettings()},
		{"Access", accessSettings()},
		{"TLS", tlsSettings()},
		{"Cluster", clusterSettings()},
		{"Proxy", proxySettings()},
		{"Sentinel", sentinelSettings()},
		{"Replication", replicationSettings()},
		{"Persistence", persistenceSettings()},
		{"Memory", memorySettings()},
		{"Values on disk", tierSettings()},
		{"Diagnostics", diagnosticSettings()},
		{"Encodings", encodingSettings()},
	}
}

// table lists every setting once.
var table = sync.OnceValue(func() []setting {
	var all []setting
	for _, t := range topics() {
		all = append(all, t.settings...)
	}
	return slices.Concat(all, foreignSettings(), securitySettings())
})

var byName = sync.OnceValue(func() map[string]*setting {
	index := map[string]*setting{}
	for i := range table() {
		s := &table()[i]
		for _, name := range s.names() {
			index[name] = s
		}
	}
	return index
})

func (s *setting) names() []string { return append([]string{s.name}, s.aliases...) }

// lookup finds a setting by any of its names in any letter case, or returns nil.
func lookup(name string) *setting { return byName()[strings.ToLower(name)] }

// maxValueBytes bounds the text of one setting.
const maxValueBytes = 64 << 10

func (s *setting) assign(to *Settings, text string) error {
	if len(text) > maxValueBytes {
		return fmt.Errorf("argument must be at most %d bytes long", maxValueBytes)
	}
	if s.effect == refused && !strings.EqualFold(text, s.initial) {
		return errCannotHonour
	}
	return s.value.parse(to, text)
}

// Defaults returns the settings of a server that was given none. The result is
// the caller's own.
func Defaults() *Settings {
	settings := &Settings{texts: map[string]string{}}
	for _, s := range table() {
		if err := s.assign(settings, s.initial); err != nil {
			panic(fmt.Sprintf("config: the default of %s is invalid: %v", s.name, err))
		}
	}
	return settings
}

// IsIgnored reports whether name is a setting that is accepted but has no effect.
func IsIgnored(name string) bool {
	s := lookup(name)
	return s != nil && s.effect == ignored
}
