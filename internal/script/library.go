package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/catalog"
	"shoal/internal/script/vm"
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

	chunk *lua.FunctionProto
	mu    sync.Mutex
	// idle is a stack, so that calls that do not overlap share the library's locals.
	idle []*instance
}

// Function is one that a library has registered.
type Function struct {
	Name, Description string
	Flags             Flags
	Library           *Library
}

// instance is an interpreter that has run a library's body.
type instance struct {
	*interpreter
	functions []*Function
	callbacks map[string]*lua.LFunction // by name in lower case
	fault     string
	loaded    bool
}

var validName = regexp.MustCompile(`^\w+$`)

// LoadLibrary runs a library's body, which follows the line that names it. The
// text of an error is a reply.
func LoadLibrary(source *catalog.Library, memory *Pool) (_ *Library, err error) {
	lib := new(Library)
	if lib.chunk, err = vm.Compile(source.Body(), "user_function"); err != nil {
		return nil, fmt.Errorf("ERR Error compiling function: %w", err)
	}
	first, err := lib.instantiate(loader{deadline: time.Now().Add(loadTime), memory: memory})
	if err != nil {
		return nil, err
	}
	lib.Functions, lib.idle = first.functions, []*instance{first}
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

func (lib *Library) instantiate(host Host) (*instance, error) {
	in := &instance{interpreter: newInterpreter(), callbacks: map[string]*lua.LFunction{}}
	server, globals := in.basicTable(), vm.NewTable(0, 2)
	server.RawSetString("register_function", vm.Function(in.register))
	server.Metatable, globals.Metatable = vm.Strict(), vm.Strict()
	installServer(in.State, globals, server)

	in.host = host
	all := in.SwapGlobals(globals)
	in.Join(host.Memory())
	_, failure := in.Run(in.Load(lib.chunk))
	in.Leave()
	in.SwapGlobals(all)
	in.host = nil
	switch {
	case failure != nil:
		return nil, errors.New("ERR Error registering functions: " + in.describe(failure))
	case in.fault != "":
		return nil, errors.New(in.fault)
	case len(in.functions) == 0:
		return nil, errors.New("ERR No functions registered")
	}
	in.loaded = true
	return in, nil
}

func (in *instance) register(l *lua.LState) int {
	if in.loaded {
		refuse(l, "server.register_function can only be called on FUNCTION LOAD command")
	}
	f := &Function{}
	var callback *lua.LFunction
	switch l.GetTop() {
	case 1:
		callback = f.readFields(l)
	case 2:
		var ok bool
		if f.Name, ok = vm.ToString(l.Get(1)); !ok {
			refuse(l, "first argument to server.register_function must be a string")
		}
		if callback, ok = l.Get(2).(*lua.LFunction); !ok {
			refuse(l, "second argument to server.register_function must be a function")
		}
	default:
		refuse(l, "wrong number of arguments to server.register_function")
	}
	key := strings.ToLower(f.Name)
	switch {
	case !validName.MatchString(f.Name):
		in.fault = "ERR Function names can only contain letters, numbers, or underscores(_) and must be at least one character long"
	case in.callbacks[key] != nil:
		in.fault = "ERR Function already exists in the library"
	default:
		in.functions, in.callbacks[key] = append(in.functions, f), callback
	}
	return 0
}

func (f *Function) readFields(l *lua.LState) (callback *lua.LFunction) {
	fields, ok := l.Get(1).(*lua.LTable)
	if !ok {
		refuse(l, "calling server.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	named := false
	for key, value := fields.Next(lua.LNil); key != lua.LNil; key, value = fields.Next(key) {
		name, kind := strings.ToLower(lua.LVAsString(key)), "string"
		switch name {
		case "function_name":
			f.Name, ok = vm.ToString(value)
			named = true
		case "description":
			f.Description, ok = vm.ToString(value)
		case "callback":
			callback, ok = value.(*lua.LFunction)
			kind = "function"
		case "flags":
			f.readFlags(l, value)
		default:
			refuse(l, "unknown argument given to server.register_function")
		}
		if !ok {
			refuse(l, name+" argument given to server.register_function must be a "+kind)
		}
	}
	if !named {
		refuse(l, "server.register_function must get a function name argument")
	}
	if callback == nil {
		refuse(l, "server.register_function must get a callback argument")
	}
	return callback
}

func (f *Function) readFlags(l *lua.LState, value lua.LValue) {
	names, ok := value.(*lua.LTable)
	if !ok {
		refuse(l, "flags argument to server.register_function must be a table representing function flags")
	}
	for i := 1; vm.At(names, i) != lua.LNil; i++ {
		if !f.Flags.add(lua.LVAsString(vm.At(names, i))) {
			refuse(l, "unknown flag given")
		}
	}
}

// Run is as a Script's.
func (f *Function) Run(host Host, keys, args [][]byte, out *resp.Writer) {
	keyList, argList := list(keys), list(args)
	in, err := f.Library.take(host)
	if err != nil {
		out.Error(err.Error())
		return
	}
	in.run(host, out, in.callbacks[strings.ToLower(f.Name)], keyList, argList)
	f.Library.release(in)
}

func (lib *Library) take(host Host) (*instance, error) {
	lib.mu.Lock()
	last := len(lib.idle) - 1
	if last < 0 {
		lib.mu.Unlock()
		return lib.instantiate(host)
	}
	defer lib.mu.Unlock()
	in := lib.idle[last]
	lib.idle[last], lib.idle = nil, lib.idle[:last]
	return in, nil
}

func (lib *Library) release(in *instance) {
	lib.mu.Lock()
	defer lib.mu.Unlock()
	if in.Halted() == nil && len(lib.idle) < keptInstances {
		lib.idle = append(lib.idle, in)
	}
}
