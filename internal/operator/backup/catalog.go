package backup

import (
	"bytes"
	"fmt"
	"strings"

	"shoal/internal/persistence/rdb"
	"shoal/internal/script/catalog"
)

// amend applies a SCRIPT or FUNCTION command of a log to a catalog. Clients send those
// to every master, so one catalog stands for all the shards', and a repeat is no fault.
func amend(c *catalog.Catalog, args [][]byte) error {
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
