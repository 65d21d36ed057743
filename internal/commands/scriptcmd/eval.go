package scriptcmd

import (
	"bytes"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/script"
	"shoal/internal/script/catalog"
)

const (
	errNoScript engine.Error = "NOSCRIPT No matching script."
	// maxLoadedBytes bounds the cache as far as SCRIPT LOAD fills it.
	maxLoadedBytes = 256 << 20
	// quickSource is the longest source that is compiled on an event loop.
	quickSource = 1 << 10
)

func (f *Family) evalCommands() []*engine.Spec {
	return []*engine.Spec{
		runner("EVAL", false, f.refineEval, f.eval, "Runs a Lua script, and caches it."),
		runner("EVAL_RO", true, f.refineEval, f.eval, "Runs a Lua script that cannot write, and caches it."),
		runner("EVALSHA", false, f.refineEvalSHA, f.evalSHA, "Runs a cached script."),
		runner("EVALSHA_RO", true, f.refineEvalSHA, f.evalSHA, "Runs a cached script that cannot write."),
	}
}

func (f *Family) refineEval(args [][]byte, declared engine.Flags) engine.Flags {
	if !bytes.HasPrefix(args[1], []byte("#!")) && declared&engine.ReadOnly == 0 {
		return policy{}.refine(declared)
	}
	if s := f.catalog.Script(catalog.IDOf(args[1])); s != nil && s.Kind != catalog.Local {
		return policyOfSource(s).refine(declared)
	}
	// Caching it writes to the log.
	return policyOfSource(&catalog.Script{Source: string(args[1])}).refine(declared) | engine.MayWrite
}

func (f *Family) refineEvalSHA(args [][]byte, declared engine.Flags) engine.Flags {
	if s := f.find(args[1]); s != nil {
		return policyOfSource(s).refine(declared)
	}
	return declared
}

// policyOfSource compiles no more than a script's first line.
func policyOfSource(s *catalog.Script) policy {
	compiled, _ := s.Compiled.Load().(*script.Script)
	if compiled == nil && strings.HasPrefix(s.Source, "#!") {
		line, _, _ := strings.Cut(s.Source, "\n")
		compiled, _ = script.Compile(line + "\n") // Running it reports the error.
	}
	if compiled == nil {
		return policy{}
	}
	return policy{compiled.Flags, compiled.Shebang}
}

func (f *Family) find(sha []byte) *catalog.Script {
	if id, ok := catalog.ParseID(sha); ok {
		return f.catalog.Script(id)
	}
	return nil
}

func (f *Family) eval(c *engine.Call) error {
	keys, args, err := splitArguments(c, engine.ErrNotInteger)
	if err != nil {
		return err
	}
	s := f.catalog.Script(catalog.IDOf(c.Args[1]))
	if s == nil {
		if s, err = f.keep(c, c.Args[1], catalog.Evictable); err != nil {
			return err
		}
	}
	return f.runScript(c, s, keys, args)
}

func (f *Family) evalSHA(c *engine.Call) error {
	if len(c.Args[1]) != 2*len(catalog.ID{}) {
		return errNoScript
	}
	keys, args, err := splitArguments(c, engine.ErrNotInteger)
	if err != nil {
		return err
	}
	s := f.find(c.Args[1])
	if s == nil {
		return errNoScript
	}
	return f.runScript(c, s, keys, args)
}

func (f *Family) runScript(c *engine.Call, s *catalog.Script, keys, args [][]byte) error {
	compiled, err := compile(c, s)
	if err != nil {
		return err
	}
	// This node got the script as a replica, and its own replicas may lack it.
	if s.Kind == catalog.Local && !c.State().Replica {
		if _, err := f.keep(c, []byte(s.Source), catalog.Evictable); err != nil {
			return err
		}
	}
	c.DependOn(s.Logged)
	return f.run(c, compiled, policy{compiled.Flags, compiled.Shebang}, evalKind, keys, args)
}

func compile(c *engine.Call, s *catalog.Script) (*script.Script, error) {
	if compiled, ok := s.Compiled.Load().(*script.Script); ok {
		return compiled, nil
	}
	if len(s.Source) > quickSource {
		c.LeaveLoop()
	}
	compiled, err := script.Compile(s.Source)
	if err != nil {
		return nil, engine.Error(err.Error())
	}
	s.Compiled.Store(compiled)
	return compiled, nil
}

// keep puts a script in the catalog and the log, unless it is there as firmly. One
// that a log holds is compiled only when it is first run.
func (f *Family) keep(c *engine.Call, source []byte, kind catalog.Kind) (*catalog.Script, error) {
	s := catalog.NewScript(source, kind)
	old := f.catalog.Script(s.ID)
	if old != nil && old.Kind >= kind {
		c.DependOn(old.Logged)
		return old, nil
	}
	if !c.Replaying() {
		if kind == catalog.Loaded && f.catalog.Usage().Bytes+int64(len(source)) > maxLoadedBytes {
			return nil, engine.Error("OOM The script cache would pass 256 MB: run SCRIPT FLUSH")
		}
		if _, err := compile(c, s); err != nil {
			return nil, err
		}
	}
	return s, c.Amend(func(journal catalog.Journal) error {
		if journal == nil {
			s.Kind = catalog.Local
			f.catalog.Add(s, 0)
		} else {
			f.catalog.Add(s, journal(s.Command()...))
		}
		return nil
	})
}
