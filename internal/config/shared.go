package config

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// ownSettings can change at run time, and yet describe one node. So do secrets, and all of TLS.
var ownSettings = strings.Fields(`availability-zone cluster-announce-ip cluster-announce-port cluster-announce-bus-port cluster-announce-hostname
	sentinel-announce-port replica-announce-ip replica-announce-port replica-priority cluster-replica-no-failover
	cluster-secret-optional masteruser maxmemory-process`)

// alikeSettings cannot be kept by a cluster, and yet clients notice if its nodes differ in them.
var alikeSettings = strings.Fields(`databases cluster-databases tls-auth-clients tls-protocols
	proxy-loose-order proxy-read-from-replicas proxy-request-timeout sentinel-anonymous`)

var errOwnSetting = errors.New("it belongs to one node, so a cluster cannot keep it; send CONFIG SET to that node's own port")

func (s *setting) shareable() bool {
	return s.change == anyTime && s.effect != refused && !s.value.secret && !isFileOnly(s.name) &&
		!strings.HasPrefix(s.name, "tls-") && !slices.Contains(ownSettings, s.name)
}

// Name returns the usual name of a setting, given any of its names, or "" if there is no such setting.
func Name(name string) string {
	if s := lookup(name); s != nil {
		return s.name
	}
	return ""
}

// Shareable reports whether a cluster can keep a setting for all its nodes.
func Shareable(name string) bool {
	s := lookup(name)
	return s != nil && s.shareable()
}

// Comparable returns, by name, the settings in which the nodes of a cluster should agree. None is a secret.
func (s *Settings) Comparable() map[string]string {
	texts := map[string]string{}
	for i := range table() {
		if row := &table()[i]; row.effect == works && (row.shareable() || slices.Contains(alikeSettings, row.name)) {
			texts[row.name] = row.value.format(s)
		}
	}
	return texts
}

// Text returns a setting's value as CONFIG GET shows it, or "" if there is no such setting.
func (s *Settings) Text(name string) string {
	if row := lookup(name); row != nil {
		return row.value.format(s)
	}
	return ""
}

// Try returns the settings that Set would put in force, or its error. It changes nothing.
func (s *Store) Try(pairs ...Pair) (*Settings, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prepare(pairs)
}

// TryShared is Try for a whole cluster. It returns the values to keep, by their usual names.
// requirepass is allowed and left out, since it is kept as the default user's password.
func (s *Store) TryShared(pairs ...Pair) (map[string]string, error) {
	next, err := s.Try(pairs...)
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, pair := range pairs {
		switch row := lookup(pair.Name); {
		case row.name == RequirePass:
		case !row.shareable():
			return nil, setFailed(row.name, errOwnSetting)
		case !utf8.ValidString(pair.Value):
			return nil, setFailed(row.name, errors.New("argument must be UTF-8"))
		default:
			texts[row.name] = row.value.format(next)
		}
	}
	return texts, nil
}

// AtStart returns the settings that the file, the environment and the flags gave.
func (s *Store) AtStart() *Settings { return s.atStart }

// Named returns the settings that the file, the environment or a flag named at the start, even
// if with their defaults. An empty variable names none, since a template makes one of what it lacks.
func (s *Store) Named() []string { return slices.Sorted(maps.Keys(s.named)) }

// ForcesUsers reports whether the server was started with ForceUsersFlag.
func (s *Store) ForcesUsers() bool { return s.forceUsers }

// SetKept says which values the cluster keeps. Rewrite leaves those out of the file, which
// so goes on giving the value that applies without them.
func (s *Store) SetKept(texts map[string]string) { s.kept.Store(&texts) }

func (s *Store) isKept(name, text string) bool {
	if name == RequirePass {
		return text == "" && s.Current().PasswordUnknown
	}
	if kept := s.kept.Load(); kept != nil {
		value, found := (*kept)[name]
		return found && value == text
	}
	return false
}
