package replay

import (
	"strconv"
	"strings"
	"sync"

	"shoal/internal/topology"
	"shoal/slots"
)

// ImportKey in database 0 marks a cluster whose import has not finished, and holds the source's address.
const ImportKey = "shoal:import"

// IsOwn reports whether a key is the bookkeeping of an import, of any release, or of a standby.
func IsOwn(key string) bool {
	return key == ImportKey || key == topology.StandbyKey || strings.HasPrefix(key, ImportKey+":{")
}

var tags = sync.OnceValue(func() *[slots.Count]string {
	var all [slots.Count]string
	for n, missing := int64(0), slots.Count; missing > 0; n++ {
		tag := strconv.FormatInt(n, 36)
		if slot := slots.Of([]byte(tag)); all[slot] == "" {
			all[slot] = tag
			missing--
		}
	}
	return &all
})

// Tag returns a short text that hashes to a slot.
func Tag(slot slots.Slot) string { return tags()[slot] }
