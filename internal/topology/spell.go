package topology

import "regexp"

var nodeIDs = regexp.MustCompile(`\b[0-9a-f]{40}\b@?`)

// SpellNodes puts what spell returns in the place of each word in a text that has the
// form of a node's id, unless an @ and an address follow that already.
func SpellNodes(text string, spell func(NodeID) string) string {
	return nodeIDs.ReplaceAllStringFunc(text, func(id string) string {
		if id[len(id)-1] == '@' {
			return id
		}
		return spell(NodeID(id))
	})
}
