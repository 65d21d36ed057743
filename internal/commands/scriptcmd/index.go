package scriptcmd

import (
	"fmt"

	"shoal/internal/engine"
	"shoal/internal/script"
	"shoal/internal/script/catalog"
)

// index is the catalog's libraries, compiled. It is brought up to date when it is
// next needed, so that neither a file nor a log has to wait for Lua.
type index struct {
	of       *catalog.Libraries
	compiled map[*catalog.Library]*script.Library
	// byName has its names in small letters. An older library's function hides a newer one's.
	byName map[string]*script.Function
	// hidden names, for a library, one of its functions that is hidden.
	hidden map[*catalog.Library]string
	// fault is why some library is missing from compiled.
	fault error
}

func (x *index) find(name []byte) *script.Function {
	if fn := x.byName[string(name)]; fn != nil {
		return fn
	}
	return x.byName[fold(string(name))]
}

func fold(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// buildIndex compiles the libraries that known lacks.
func (f *Family) buildIndex(libraries []*catalog.Library, known map[*catalog.Library]*script.Library) *index {
	x := &index{compiled: map[*catalog.Library]*script.Library{}, byName: map[string]*script.Function{}, hidden: map[*catalog.Library]string{}}
	for _, l := range libraries {
		compiled := known[l]
		if compiled == nil {
			var err error
			if compiled, err = script.LoadLibrary(l, f.memory); err != nil {
				x.fault = fmt.Errorf("the library %s does not load: %w", l.Name, err)
				continue
			}
		}
		x.compiled[l] = compiled
		for _, fn := range compiled.Functions {
			if name := fold(fn.Name); x.byName[name] == nil {
				x.byName[name] = fn
			} else {
				x.hidden[l] = fn.Name
			}
		}
	}
	return x
}

// index returns the present index. The command must be off its loop, or able to leave it.
func (f *Family) index(c *engine.Call) *index {
	x := f.functions.Load()
	if x.of != f.catalog.Libraries() {
		c.LeaveLoop()
		x = f.reindex(x)
	}
	c.DependOn(x.of.Logged)
	return x
}

// reindex takes what it can from another index.
func (f *Family) reindex(other *index) *index {
	f.indexing.Lock()
	defer f.indexing.Unlock()
	old, libraries := f.functions.Load(), f.catalog.Libraries()
	if old.of == libraries {
		return old
	}
	x := f.buildIndex(libraries.All, other.compiled)
	if x.fault != nil {
		f.logger.Warn("some functions cannot be called", "error", x.fault)
	}
	for l, name := range x.hidden {
		f.logger.Warn("an older library has a function of the same name", "library", l.Name, "function", name)
	}
	x.of = libraries
	f.functions.Store(x)
	for source, compiled := range old.compiled {
		if x.compiled[source] != compiled {
			compiled.Retire()
		}
	}
	return x
}

func (f *Family) callCommands() []*engine.Spec {
	return []*engine.Spec{
		runner("FCALL", false, f.refineCall, f.call, "Runs a function."),
		runner("FCALL_RO", true, f.refineCall, f.call, "Runs a function that has the flag no-writes."),
	}
}

func (f *Family) refineCall(args [][]byte, declared engine.Flags) engine.Flags {
	x := f.functions.Load()
	if x.of != f.catalog.Libraries() {
		return policy{flags: script.AllowStale}.refine(declared) // each of its commands is still judged
	}
	if fn := x.find(args[1]); fn != nil {
		return policy{fn.Flags, true}.refine(declared)
	}
	return declared
}

func (f *Family) call(c *engine.Call) error {
	x := f.index(c)
	fn := x.find(c.Args[1])
	if fn == nil && x.fault != nil {
		return engine.Error("ERR Function not found, and " + x.fault.Error())
	} else if fn == nil {
		return engine.Error("ERR Function not found")
	}
	keys, args, err := splitArguments(c, "ERR Bad number of keys provided")
	if err != nil {
		return err
	}
	return f.run(c, fn, policy{fn.Flags, true}, functionKind, keys, args)
}
