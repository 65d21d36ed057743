package backup

import (
	"bytes"
	"fmt"
	"strings"

	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
)

// mergedCatalog stands for the catalogs of all the shards of a continuous backup.
type mergedCatalog struct {
	catalog.Catalog
	// holders has, for each library, the slots whose master may have it. A change
	// does not name its shard's slots, so a library that one loads has all.
	holders map[*catalog.Library]topology.SlotSet
}

// addSnapshot takes what the master of some slots had. If they were copied before, a gap
// lies between, in which a library may have been deleted. It stays if another master may have it.
func (c *mergedCatalog) addSnapshot(set topology.SlotSet, contents catalog.Contents) {
	left := map[string]topology.SlotSet{}
	for _, library := range c.Libraries().All {
		held, known := c.holders[library]
		if !known {
			held = topology.AllSlots()
		}
		if left[library.Name] = held.Minus(set); len(left[library.Name]) == 0 {
			c.SetLibraries(c.Libraries().Without(library.Name), 0)
		}
	}
	for _, library := range contents.Libraries {
		left[library.Name] = left[library.Name].Union(set)
	}
	c.Load(contents)
	c.holders = map[*catalog.Library]topology.SlotSet{}
	for _, library := range c.Libraries().All {
		c.holders[library] = left[library.Name]
	}
}

// amend applies a SCRIPT or FUNCTION command of a log. Clients send those to every master, so a repeat is no fault.
func (c *mergedCatalog) amend(args [][]byte) error {
	if len(args) < 2 {
		return nil
	}
	last := args[len(args)-1]
	switch name := strings.ToUpper(string(args[0]) + " " + string(args[1])); name {
	case "SCRIPT LOAD":
		kind := catalog.Loaded
		if string(args[1]) == catalog.EvictableLoad {
			kind = catalog.Evictable
		}
		c.Add(catalog.NewScript(last, kind), 0)
	case "SCRIPT FLUSH":
		c.FlushScripts(catalog.Evictable, catalog.Loaded)
	case "FUNCTION LOAD":
		library, err := catalog.ParseLibrary(string(last))
		if err != nil {
			return fmt.Errorf("a function library of the backup: %w", err)
		}
		c.SetLibraries(c.Libraries().With(library), 0)
	case "FUNCTION DELETE":
		c.SetLibraries(c.Libraries().Without(string(last)), 0)
	case "FUNCTION FLUSH":
		c.SetLibraries(nil, 0)
	case "FUNCTION RESTORE":
		libraries, err := rdb.ReadLibraries(args[min(2, len(args)-1)])
		if err != nil {
			return fmt.Errorf("the function libraries of the backup: %w", err)
		}
		if bytes.EqualFold(last, []byte("FLUSH")) {
			c.SetLibraries(nil, 0)
		}
		c.SetLibraries(c.Libraries().With(libraries...), 0)
	default:
		return fmt.Errorf("the backup has %.40q, which this Shoal cannot restore", name)
	}
	return nil
}
