package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"shoal/internal/script/catalog"
	"shoal/internal/script/lua"
	"shoal/internal/wire/resp"
)

const (
	// loadTime bounds the body of a library, in FUNCTION LOAD.
	loadTime = 500 * time.Millisecond
	// keptInstances bounds the idle interpreters of a library.
	keptInstances = 16
)

// Library is the compiled body of a FUNCTION LOAD.
type Library struct {
	Functions []*Function

	chunk *lua.Chunk
	mu    sync.Mutex
	// idle is a stack, so that calls that do not overlap share the library's locals.
	idle []*instance
}

// Function is one that a library has registered.
type Function struct {
	Name, Description string
	Flags             Flags
	Library           *Library

	key string // its name in lower case
}

// instance is an interpreter that has run a library's body.
type instance struct {
	*interpreter
	callbacks map[string]lua.Value // by key
}

// registry is what a library's body has registered.
type registry struct {
	functions []*Function
	callbacks map[string]lua.Value
	fault     string
}

func validName(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// LoadLibrary runs a library's body, which follows the line that names it. The
// text of an error is a reply.
func LoadLibrary(source *catalog.Library, memory *Pool) (_ *Library, err error) {
	lib := new(Library)
	if lib.chunk, err = lua.Compile(source.Body(), "@user_function"); err != nil {
		return nil, fmt.Errorf("ERR Error compiling function: %w", err)
	}
	first, functions, err := lib.instantiate(loader{deadline: time.Now().Add(loadTime), memory: memory})
	if err != nil {
		return nil, err
	}
	lib.Functions, lib.idle = functions, []*instance{first}
	for _, f := range lib.Functions {
		f.Library = lib
	}
	return lib, nil
}

// loader is the host of FUNCTION LOAD. A body can reach no other of its methods.
type loader struct {
	Host
	deadline time.Time
	memory   *Pool
}

func (l loader) Memory() *Pool { return l.memory }

func (l loader) Rest(d time.Duration) error {
	time.Sleep(d)
	return l.Poll()
}

func (loader) Log(level slog.Level, message string) { slog.Log(context.Background(), level, message) }

func (l loader) Poll() error {
	if time.Now().After(l.deadline) {
		return errors.New("ERR FUNCTION LOAD timeout")
	}
	return nil
}

// spares are the interpreters of libraries that are gone.
var spares = sync.Pool{New: func() any { return newInterpreter() }}

// Retire passes the library's idle interpreters on to others. It can still be called.
func (lib *Library) Retire() {
	for in := lib.take(); in != nil; in = lib.take() {
		if in.state.Clear() {
			spares.Put(in.interpreter)
		}
	}
}

func (lib *Library) instantiate(host Host) (*instance, []*Function, error) {
	in, r := spares.Get().(*interpreter), &registry{callbacks: map[string]lua.Value{}}
	s := in.state
	all := s.SwapGlobals(in.loading)
	in.registry = r
	fault, _, _ := in.run(host, func() {
		s.Push(s.Load(lib.chunk))
		s.Call(0, 0)
	})
	in.registry = nil
	switch s.SwapGlobals(all); {
	case fault != "":
		return nil, nil, errors.New("ERR Error registering functions: " + fault)
	case r.fault != "":
		return nil, nil, errors.New(r.fault)
	case len(r.functions) == 0:
		return nil, nil, errors.New("ERR No functions registered")
	}
	return &instance{in, r.callbacks}, r.functions, nil
}

func registerFunction(s *lua.State) int {
	r := interpreterOf(s).registry
	if r == nil {
		refuse(s, "server.register_function can only be called on FUNCTION LOAD command")
	}
	f := &Function{}
	var callback lua.Value
	switch s.Top() {
	case 1:
		callback = f.readFields(s)
	case 2:
		var ok bool
		if f.Name, ok = textOf(s, s.Arg(1)); !ok {
			refuse(s, "first argument to server.register_function must be a string")
		}
		if callback = s.Arg(2); callback.Type() != lua.TypeFunction {
			refuse(s, "second argument to server.register_function must be a function")
		}
	default:
		refuse(s, "wrong number of arguments to server.register_function")
	}
	f.key = strings.ToLower(f.Name)
	switch {
	case !validName(f.Name):
		r.fault = "ERR Function names can only contain letters, numbers, or underscores(_) and must be at least one character long"
	case r.callbacks[f.key] != lua.Nil:
		r.fault = "ERR Function already exists in the library"
	default:
		r.functions, r.callbacks[f.key] = append(r.functions, f), callback
		s.Keep(callback)
	}
	return 0
}

func (f *Function) readFields(s *lua.State) (callback lua.Value) {
	fields := s.Table(s.Arg(1))
	if fields == nil {
		refuse(s, "calling server.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	named := false
	for cursor, key, value := fields.Next(0); key != lua.Nil; cursor, key, value = fields.Next(cursor) {
		name, kind, ok := strings.ToLower(s.Describe(key)), "string", true
		switch name {
		case "function_name":
			f.Name, ok = textOf(s, value)
			named = true
		case "description":
			f.Description, ok = textOf(s, value)
		case "callback":
			callback, ok = value, value.Type() == lua.TypeFunction
			kind = "function"
		case "flags":
			f.readFlags(s, value)
		default:
			refuse(s, "unknown argument given to server.register_function")
		}
		if !ok {
			refuse(s, name+" argument given to server.register_function must be a "+kind)
		}
	}
	if !named {
		refuse(s, "server.register_function must get a function name argument")
	}
	if callback == lua.Nil {
		refuse(s, "server.register_function must get a callback argument")
	}
	return callback
}

func (f *Function) readFlags(s *lua.State, value lua.Value) {
	names := s.Table(value)
	if names == nil {
		refuse(s, "flags argument to server.register_function must be a table representing function flags")
	}
	for i := 1; names.At(i) != lua.Nil; i++ {
		if !f.Flags.add(s.Describe(names.At(i))) {
			refuse(s, "unknown flag given")
		}
	}
}

// Run is as a Script's.
func (f *Function) Run(host Host, keys, args [][]byte, out *resp.Writer) {
	in := f.Library.take()
	if in == nil {
		var err error
		if in, _, err = f.Library.instantiate(host); err != nil {
			out.Error(err.Error())
			return
		}
	}
	halted := in.answer(host, out, func() {
		in.state.Push(in.callbacks[f.key])
		in.state.Push(in.list(keys))
		in.state.Push(in.list(args))
	})
	// A run that was ended may have left the library's locals half changed.
	if !halted && !in.state.Bloated() {
		f.Library.release(in)
	}
}

// take returns an idle instance, or nil.
func (lib *Library) take() *instance {
	lib.mu.Lock()
	defer lib.mu.Unlock()
	last := len(lib.idle) - 1
	if last < 0 {
		return nil
	}
	in := lib.idle[last]
	lib.idle[last], lib.idle = nil, lib.idle[:last]
	return in
}

func (lib *Library) release(in *instance) {
	lib.mu.Lock()
	defer lib.mu.Unlock()
	if len(lib.idle) < keptInstances {
		lib.idle = append(lib.idle, in)
	}
}
