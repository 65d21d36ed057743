package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"shoal/internal/base/glob"
)

// Store holds the settings in force. It is safe for concurrent use.
type Store struct {
	current atomic.Pointer[Settings]
	file    string
	ignored []string
	// environment holds the texts that SHOAL_ variables gave.
	environment map[string]string
	overrides   []override
	atStart     *Settings
	named       map[string]bool
	forceUsers  bool
	kept        atomic.Pointer[map[string]string]

	mu       sync.Mutex // orders changes, and guards the two lists
	checks   []func(old, next *Settings) error
	watchers []func(old, next *Settings)
}

// Pair is a setting's name and its value as text.
type Pair struct{ Name, Value string }

// Pairs takes names and values in turn.
func Pairs(words []string) (pairs []Pair) {
	for ; len(words) >= 2; words = words[2:] {
		pairs = append(pairs, Pair{words[0], words[1]})
	}
	return pairs
}

// Current returns the settings in force, at the cost of one atomic load.
func (s *Store) Current() *Settings { return s.current.Load() }

// File returns the absolute path of the settings file, or "" without one.
func (s *Store) File() string { return s.file }

// Ignored lists what was given at the start and has no effect, for one warning.
func (s *Store) Ignored() []string { return slices.Clone(s.ignored) }

// Check lets a subsystem refuse a Set before anyone sees it. A later check may
// still refuse, so a check changes nothing. It must not call Set or Record.
func (s *Store) Check(check func(old, next *Settings) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checks = append(s.checks, check)
}

// Watch tells a subsystem of each Set, in order, once Current returns next and
// before Set returns. The watcher must not call Set or Record.
func (s *Store) Watch(watcher func(old, next *Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, watcher)
}

// Get returns the settings whose names match any of the glob patterns, in any
// letter case. An old name is listed as a setting of its own, as in Redis. A secret
// matches only its own name, since exporters publish what a wildcard returns.
func (s *Store) Get(patterns ...string) []Pair {
	asked := map[string]string{} // a name, and the spelling to answer with
	for _, pattern := range patterns {
		lower := strings.ToLower(pattern)
		if byName()[lower] != nil && asked[lower] == "" {
			asked[lower] = pattern
		}
		for name := range byName() {
			if asked[name] == "" && !byName()[name].value.secret && glob.Match(lower, name) {
				asked[name] = name
			}
		}
	}
	current := s.Current()
	var pairs []Pair
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if !isFileOnly(name) {
			pairs = append(pairs, Pair{asked[name], byName()[name].value.format(current)})
		}
	}
	return pairs
}

// Set changes all of the settings or none. Its error is CONFIG SET's reply,
// without the leading "ERR".
func (s *Store) Set(pairs ...Pair) error {
	if len(pairs) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next, err := s.prepare(pairs)
	if err != nil {
		return err
	}
	old := s.current.Swap(next)
	for _, watcher := range s.watchers {
		watcher(old, next)
	}
	return nil
}

// prepare needs the lock.
func (s *Store) prepare(pairs []Pair) (*Settings, error) {
	old := s.Current()
	if err := checkSettable(pairs); err != nil || len(pairs) == 0 {
		return old, err
	}
	next := old.clone()
	for _, pair := range pairs {
		if err := lookup(pair.Name).assign(next, pair.Value); err != nil {
			return nil, setFailed(strings.ToLower(pair.Name), err)
		}
	}
	for _, check := range s.checks {
		if err := check(old, next); err != nil {
			return nil, setFailed(strings.ToLower(pairs[0].Name), err)
		}
	}
	return next, nil
}

// Record publishes a change that a subsystem has already made, such as the
// master that REPLICAOF chose. It runs no check and tells no watcher.
func (s *Store) Record(edit func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.Current().clone()
	edit(next)
	s.current.Store(next)
}

func (s *Settings) clone() *Settings {
	next := *s
	next.texts = maps.Clone(s.texts)
	return &next
}

func checkSettable(pairs []Pair) error {
	seen, afterSecret := map[*setting]bool{}, false
	for _, pair := range pairs {
		s := lookup(pair.Name)
		switch {
		case s == nil || isFileOnly(s.name):
			return unknownOption(pair.Name, afterSecret)
		case s.change == atStart:
			return setFailed(pair.Name, errors.New("can't set immutable config"))
		case s.change == protected:
			return setFailed(pair.Name, errors.New("can't set protected config"))
		case seen[s]:
			return setFailed(pair.Name, errors.New("duplicate parameter"))
		}
		seen[s], afterSecret = true, afterSecret || s.value.secret
	}
	return nil
}

func setFailed(name string, cause error) error {
	return fmt.Errorf("CONFIG SET failed (possibly related to argument '%s') - %w", name, cause)
}
