package sharing

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"shoal/internal/engine/acl"
	"shoal/internal/topology"
)

// digest stands for some words, none of which has a line break. Digests are stored, so it must never change.
func digest(words ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(words, "\n")))
	return hex.EncodeToString(sum[:12])
}

func passwordDigest(name, hash string) string { return digest("password", name, hash) }

// digests returns one for each user. The order in which its passwords were added does not count.
func digests(users topology.Definitions) topology.Definitions {
	all := topology.Definitions{}
	for name, rules := range users {
		parts := acl.Split(rules)
		slices.Sort(parts.Hashes)
		all[name] = digest(parts.String())
	}
	return all
}

// digestOfAll leaves out the passwords unless it is asked for them, since guesses could be tried against it.
func digestOfAll(users topology.Definitions, passwords bool) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(users)) {
		parts := acl.Split(users[name])
		if slices.Sort(parts.Hashes); !passwords {
			parts.Hashes = nil
		}
		words = append(words, name, parts.String())
	}
	return digest(words...)
}

// withdrawals returns the passwords that a change takes away.
func withdrawals(before, changed topology.Definitions) (past topology.Past) {
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		stay := acl.Split(changed[name]).Hashes
		for _, hash := range acl.Split(before[name]).Hashes {
			if !slices.Contains(stay, hash) {
				past = append(past, passwordDigest(name, hash))
			}
		}
	}
	return past
}
