package topology

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// MaxUserBytes bounds the text of a cluster's users, which every node writes to its disk at each failover.
	MaxUserBytes = 1 << 20
	// maxSettingBytes bounds the text of a cluster's settings.
	maxSettingBytes = 256 << 10
	// maxPast bounds Users.Past. The oldest is forgotten.
	maxPast = 4096
)

// ErrUsersTooLarge refuses users beyond MaxUserBytes.
const ErrUsersTooLarge Refusal = "A cluster's users can take at most 1 MiB, as ACL LIST shows them; delete some, or use fewer rules"

// Shared is the users and settings that a cluster keeps for all its nodes. A change
// replaces its parts, and never edits one. It holds the hashes of passwords, so no command shows it.
type Shared struct {
	// Revision is the version of the topology that last changed the users or the settings.
	Revision uint64 `json:"revision"`
	// Users is nil while each node has its own.
	Users    *Users             `json:"users,omitempty"`
	Settings map[string]Setting `json:"settings,omitempty"`
	// Behind are the nodes that were out of reach at a change, and have not adopted it since.
	Behind []NodeID `json:"behind,omitempty"`
}

// Users are those of a cluster.
type Users struct {
	Revision uint64      `json:"revision"`
	Defined  Definitions `json:"defined"`
	Past     Past        `json:"past,omitempty"`
	Origin   Origin      `json:"origin"`
}

// Origin says how a cluster came by its users, and so what a node does about its own when it first meets them.
type Origin struct {
	Revision uint64 `json:"revision"`
	// Members has the Node.Origin of each node that was in the cluster then.
	Members []ClusterID `json:"members"`
	// Digests has one for each user as it was then. A member keeps those of its own that differ.
	Digests Definitions `json:"digests,omitempty"`
	// Overrules says that an operator chose these users, so that no member keeps any.
	Overrules bool `json:"overrules,omitempty"`
}

// Definitions maps users' names to their rules. Empty rules stand for a user that does not exist.
type Definitions map[string]string

// With returns the users that exist once some have been replaced.
func (d Definitions) With(changed Definitions) Definitions {
	next := Definitions{}
	maps.Copy(next, d)
	maps.Copy(next, changed)
	maps.DeleteFunc(next, func(_, rules string) bool { return rules == "" })
	return next
}

// Changes returns what With needs to make next of d.
func (d Definitions) Changes(next Definitions) Definitions {
	changed := Definitions{}
	for _, side := range []Definitions{d, next} {
		for name := range side {
			if d[name] != next[name] {
				changed[name] = next[name]
			}
		}
	}
	return changed
}

// Fits reports whether a cluster can keep so many users.
func (d Definitions) Fits() bool {
	size := 0
	for name, rules := range d {
		size += len("user  \n") + len(name) + len(rules)
	}
	return size <= MaxUserBytes
}

// MarshalJSON writes a line for each user, in base64, since names and patterns need not be UTF-8.
func (d Definitions) MarshalJSON() ([]byte, error) {
	lines := []byte{}
	for _, name := range slices.Sorted(maps.Keys(d)) {
		lines = fmt.Appendf(lines, "%s %s\n", name, d[name])
	}
	return json.Marshal(lines)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (d *Definitions) UnmarshalJSON(data []byte) error {
	var lines []byte
	if err := json.Unmarshal(data, &lines); err != nil {
		return err
	}
	*d = Definitions{}
	for line := range strings.Lines(string(lines)) {
		name, rules, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		(*d)[name] = rules
	}
	return nil
}

// Past has a digest of each thing that no node's files may bring back, oldest first.
type Past []string

// With returns the past once more has happened.
func (p Past) With(more Past) Past {
	seen := make(map[string]bool, len(more))
	for _, digest := range more {
		seen[digest] = true
	}
	next := append(slices.DeleteFunc(slices.Clone(p), func(digest string) bool { return seen[digest] }), more...)
	return next[max(0, len(next)-maxPast):]
}

// EditUsers changes the users of a cluster, unless they have changed since Revision.
type EditUsers struct {
	// Revision is that of the Users, or 0 if the cluster keeps none.
	Revision uint64      `json:"revision"`
	Changed  Definitions `json:"changed"`
	Past     Past        `json:"past,omitempty"`
	// Digests and Overrules are for the Origin, which the first edit sets, and any that overrules.
	Digests   Definitions `json:"digests,omitempty"`
	Overrules bool        `json:"overrules,omitempty"`
}

func (EditUsers) level() Level { return LevelShared }

func (c EditUsers) apply(t *Topology) error {
	var users Users
	if t.Shared.Users != nil {
		users = *t.Shared.Users
	}
	switch {
	case users.Revision != c.Revision:
		return ErrStale
	case c.Revision == 0 || c.Overrules:
		users.Origin = Origin{Revision: t.Version + 1, Digests: c.Digests, Overrules: c.Overrules}
		for i := range t.Nodes {
			users.Origin.Members = append(users.Origin.Members, t.Nodes[i].Origin)
		}
	case len(c.Changed)+len(c.Past) == 0:
		return nil
	}
	users.Revision, users.Defined, users.Past = t.Version+1, users.Defined.With(c.Changed), users.Past.With(c.Past)
	if !users.Defined.Fits() {
		return ErrUsersTooLarge
	}
	t.Shared.Users, t.Shared.Revision = &users, users.Revision
	return nil
}

// Setting is a value that a cluster keeps.
type Setting struct {
	Value string `json:"value"`
	// Revision is new each time that it is set, even to the same value, so that a node which has strayed takes it again.
	Revision uint64 `json:"revision"`
}

// EditSettings makes a cluster keep some settings, and no longer keep others.
type EditSettings struct {
	Set   map[string]string `json:"set,omitempty"`
	Unset []string          `json:"unset,omitempty"`
}

func (EditSettings) level() Level { return LevelShared }

func (c EditSettings) apply(t *Topology) error {
	settings, size := map[string]Setting{}, 0
	maps.Copy(settings, t.Shared.Settings)
	for _, name := range c.Unset {
		delete(settings, name)
	}
	for name, value := range c.Set {
		settings[name] = Setting{value, t.Version + 1}
	}
	for name, setting := range settings {
		size += len(name) + len(setting.Value)
	}
	if size > maxSettingBytes {
		return Refusal(fmt.Sprintf("A cluster's settings can take at most %d KiB; unset some", maxSettingBytes>>10))
	}
	if !maps.Equal(settings, t.Shared.Settings) {
		t.Shared.Settings, t.Shared.Revision = settings, t.Version+1
	}
	return nil
}

// MarkBehind says that nodes lack the users and settings of a revision, or that they have them.
type MarkBehind struct {
	Nodes    []NodeID `json:"nodes"`
	Revision uint64   `json:"revision"`
	Behind   bool     `json:"behind"`
}

func (MarkBehind) level() Level { return LevelShared }

func (c MarkBehind) apply(t *Topology) error {
	if !c.Behind && c.Revision != t.Shared.Revision {
		return ErrStale
	}
	var behind []NodeID
	for i := range t.Nodes {
		id := t.Nodes[i].ID
		if named := slices.Contains(c.Nodes, id); named && c.Behind || !named && slices.Contains(t.Shared.Behind, id) {
			behind = append(behind, id)
		}
	}
	t.Shared.Behind = behind
	return nil
}

// Public returns the topology without what only administrators may see.
func (t *Topology) Public() *Topology {
	public := *t
	public.Shared = Shared{}
	return &public
}

// SharedReportFormat rises only with a change that an older tool would misread.
const SharedReportFormat = 1

// SharedReport is how one node stands to its cluster's users and settings: the JSON of CLUSTER SHARED.
type SharedReport struct {
	Format int `json:"format"`
	// Revision is that of the Shared which the node has adopted, and Behind is from there too.
	Revision uint64   `json:"revision"`
	Behind   []NodeID `json:"behind,omitempty"`

	// Kept are the settings that the cluster keeps. InForce are all that nodes should agree on, as this one has them.
	Kept    map[string]string `json:"kept"`
	InForce map[string]string `json:"in_force"`
	// Refused says why the node could not take some of Kept.
	Refused map[string]string `json:"refused,omitempty"`

	// UsersDigest is set while the cluster keeps no users. It covers the passwords only for one who may see their hashes.
	UsersDigest string `json:"users_digest,omitempty"`
	// OwnUsers are those that differ from the cluster's, and NotTaken those whose change in the node's
	// files was set aside at its start. For one who may not list users, each name is empty.
	OwnUsers []string `json:"own_users,omitempty"`
	NotTaken []string `json:"not_taken,omitempty"`
	// Forced says that the node was started with --force-users.
	Forced bool `json:"forced,omitempty"`
}
