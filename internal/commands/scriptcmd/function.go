package scriptcmd

import (
	"errors"
	"fmt"
	"maps"

	"shoal/internal/engine"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/replog"
	"shoal/internal/script"
	"shoal/internal/script/catalog"
)

// maxLibraryBytes bounds the code of all libraries.
const maxLibraryBytes = 256 << 20

func (f *Family) functionCommand() *engine.Spec {
	const amends = engine.Write | engine.NoScript | engine.Amends | engine.OffLoop
	everywhere := toAll("all_shards", "all_succeeded")
	return &engine.Spec{Name: "FUNCTION", Arity: -2, Group: engine.Scripting, Summary: "Manages libraries of functions.", Subcommands: []*engine.Spec{{
		Name: "LOAD", Arity: -3, Flags: amends | engine.DenyOOM, Tips: everywhere,
		Summary:    "Adds or replaces a library.",
		Difference: "A node that is given slots also gets the libraries that it lacks.",
		Run:        f.functionLoad,
	}, {
		Name: "DELETE", Arity: 3, Flags: amends, Tips: everywhere,
		Summary: "Removes a library.",
		Run:     f.functionDelete,
	}, {
		Name: "FLUSH", Arity: -2, Flags: amends, Tips: everywhere,
		Summary: "Removes all libraries.",
		Run:     f.functionFlush,
	}, {
		Name: "RESTORE", Arity: -3, Flags: amends | engine.DenyOOM, Tips: everywhere,
		Summary: "Adds the libraries that FUNCTION DUMP returned.",
		Run:     f.functionRestore,
	}, {
		Name: "DUMP", Arity: 2, Flags: engine.NoScript | engine.OffLoop,
		Summary: "Returns all libraries, for FUNCTION RESTORE.",
		Run:     f.functionDump,
	}, {
		Name: "LIST", Arity: -2, Flags: engine.NoScript | engine.OffLoop, Tips: []string{"nondeterministic_output_order"},
		Summary: "Describes the libraries and their functions.",
		Run:     f.functionList,
	}, {
		Name: "STATS", Arity: 2, Flags: engine.NoScript | engine.AllowBusy | engine.OffLoop,
		Tips:    append([]string{"nondeterministic_output"}, toAll("all_shards", "special")...),
		Summary: "Describes the function that has been running longest, and counts the others.",
		Run:     f.functionStats,
	}, {
		Name: "KILL", Arity: 2, Flags: engine.NoScript | engine.AllowBusy, Tips: toAll("all_shards", "one_succeeded"),
		Summary:    "Ends a long function, and undoes its writes.",
		Difference: "Of several, it ends the oldest.",
		Run:        func(c *engine.Call) error { return f.long.kill(c, functionKind) },
	}}}
}

// An edit returns the libraries that follow from the present ones.
type edit func(*catalog.Libraries) ([]*catalog.Library, error)

var (
	// errDone is what an edit returns when a replayed command has nothing to do.
	errDone = errors.New("done already")
	// errOvertaken means that the libraries changed after an edit was checked.
	errOvertaken = errors.New("overtaken")
)

// change applies and logs an edit, which adds those libraries. A client's is checked first.
func (f *Family) change(c *engine.Call, added []*catalog.Library, apply edit) error {
	for {
		if err := f.tryChange(c, added, apply); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

func (f *Family) tryChange(c *engine.Call, added []*catalog.Library, apply edit) error {
	var checked *index
	before := f.catalog.Libraries()
	if !c.Replaying() {
		var err error
		if checked, err = f.check(c, added, apply); err != nil {
			return err
		}
	}
	err := c.Amend(func(journal catalog.Journal) error {
		next, err := apply(f.catalog.Libraries())
		var logged replog.Position
		switch {
		case err != nil:
			return err
		case checked != nil && before != f.catalog.Libraries():
			return errOvertaken
		case journal != nil:
			logged = journal(c.Strings(0)...)
		case c.Settings.ReplicaReadOnly || c.Settings.ClusterEnabled:
			return engine.Error("TRYAGAIN This node has stopped taking writes")
		}
		f.catalog.SetLibraries(next, logged)
		c.CountChange()
		return nil
	})
	if errors.Is(err, errDone) {
		return nil
	}
	if err == nil && checked != nil {
		f.reindex(checked)
	}
	return err
}

// check compiles what an edit adds, and returns the index that the edit would give.
func (f *Family) check(c *engine.Call, added []*catalog.Library, apply edit) (*index, error) {
	x := f.index(c)
	next, err := apply(x.of)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, l := range next {
		size += len(l.Code)
	}
	if len(added) > 0 && size > maxLibraryBytes {
		return nil, engine.Error("OOM The function libraries would pass 256 MB")
	}
	known := map[*catalog.Library]*script.Library{}
	maps.Copy(known, x.compiled)
	for _, l := range added {
		if known[l], err = script.LoadLibrary(l, f.memory); err != nil {
			return nil, engine.Error(err.Error())
		}
	}
	x = f.buildIndex(next, known)
	for _, l := range added {
		if name, clashes := x.hidden[l]; clashes {
			return nil, engine.Error("ERR Function " + name + " already exists")
		}
	}
	return x, nil
}

// growStack gives a task's new goroutine the stack that compiling needs. Growing
// later, under the compiler's many frames, takes as long as compiling a short library.
//
//go:noinline
func growStack(i int) byte {
	var room [8 << 10]byte
	room[i]++
	return room[0]
}

func (f *Family) functionLoad(c *engine.Call) error {
	growStack(0)
	last := len(c.Args) - 1
	for i := 2; i < last; i++ {
		if !c.Is(i, "REPLACE") {
			return engine.Error(fmt.Sprintf("ERR Unknown option given: %.128s", c.Args[i]))
		}
	}
	l, err := catalog.ParseLibrary(string(c.Args[last]))
	if err != nil {
		return err
	}
	c.Reply.BulkString(l.Name)
	return f.change(c, []*catalog.Library{l}, func(now *catalog.Libraries) ([]*catalog.Library, error) {
		switch {
		case last > 2 || !now.Has(l.Name):
			return now.With(l), nil
		case c.Replaying():
			return nil, errDone
		}
		return nil, engine.Error("ERR Library '" + l.Name + "' already exists")
	})
}

func (f *Family) functionDelete(c *engine.Call) error {
	c.Reply.OK()
	return f.change(c, nil, func(now *catalog.Libraries) ([]*catalog.Library, error) {
		if !now.Has(string(c.Args[2])) && !c.Replaying() {
			return nil, engine.Error("ERR Library not found")
		}
		return now.Without(string(c.Args[2])), nil
	})
}

func (f *Family) functionFlush(c *engine.Call) error {
	if len(c.Args) > 3 {
		return c.Misused()
	} else if !isFlushMode(c) {
		return engine.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	c.Reply.OK()
	return f.change(c, nil, func(*catalog.Libraries) ([]*catalog.Library, error) { return nil, nil })
}

func (f *Family) functionRestore(c *engine.Call) error {
	var flush, replace bool
	switch {
	case len(c.Args) > 4:
		return c.Misused()
	case len(c.Args) == 3, c.Is(3, "APPEND"):
	case c.Is(3, "FLUSH"):
		flush = true
	case c.Is(3, "REPLACE"):
		replace = true
	default:
		return engine.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	added, err := rdb.ReadLibraries(c.Args[2])
	if errors.Is(err, rdb.ErrFooter) {
		return engine.Error("ERR DUMP payload version or checksum are wrong")
	} else if err != nil {
		return err
	}
	c.Reply.OK()
	return f.change(c, added, func(now *catalog.Libraries) ([]*catalog.Library, error) {
		if flush {
			now = new(catalog.Libraries)
		}
		for _, l := range added {
			if !replace && !c.Replaying() && now.Has(l.Name) {
				return nil, engine.Error("ERR Library " + l.Name + " already exists")
			}
		}
		return now.With(added...), nil
	})
}

func (f *Family) functionDump(c *engine.Call) error {
	libraries := f.catalog.Libraries()
	c.DependOn(libraries.Logged)
	c.Reply.Bulk(rdb.LibrariesPayload(libraries.All))
	return nil
}
