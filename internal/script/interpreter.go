package script

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"shoal/internal/script/codec"
	"shoal/internal/script/lua"
	"shoal/internal/wire/resp"
)

// keptBuffer bounds the bytes of a buffer that an idle interpreter keeps.
const keptBuffer = 64 << 10

// environment is what all interpreters start from, and its values that Go looks for.
type environment struct {
	template *lua.Template
	// loading is the globals of a library's body.
	loading lua.Value

	keys, argv                                         lua.Value
	ok, err, double, bigNumber, verbatim, format, text lua.Value
	pairs, set                                         lua.Value
}

var sharedEnvironment = sync.OnceValue(func() *environment {
	e := new(environment)
	e.template = lua.NewTemplate(e.install)
	return e
})

func (e *environment) install(s *lua.State, globals *lua.Table) {
	for name, value := range map[string]*lua.Value{
		"KEYS": &e.keys, "ARGV": &e.argv, "ok": &e.ok, "err": &e.err, "double": &e.double, "big_number": &e.bigNumber,
		"verbatim_string": &e.verbatim, "format": &e.format, "string": &e.text, "map": &e.pairs, "set": &e.set,
	} {
		*value = s.Name([]byte(name))
	}
	strict := s.NewLibrary(lua.Library{"__index": func(s *lua.State) int {
		s.Fail("Script attempted to access nonexistent global variable '%s'", s.StringArg(2))
		return 0
	}})
	installServer := func(globals, server *lua.Table) {
		s.SetField(globals, "redis", server.Value())
		s.SetField(globals, "server", server.Value())
		globals.SetMetatable(strict)
	}
	installServer(globals, serverTable(s))
	s.SetField(globals, "pcall", s.Function(protectedCall))
	codec.Install(s, globals, func(s *lua.State) *codec.Settings { return &interpreterOf(s).json })

	loading, server := s.NewTable(0, 2), basicTable(s)
	s.SetField(server, "register_function", s.Function(registerFunction))
	server.SetMetatable(strict)
	installServer(loading, server)
	e.loading = loading.Value()
}

// protectedCall is Valkey's pcall, which gives the text of an error reply in place of its table.
// After any other table it also gives the field err, and without arguments it calls a boolean.
func protectedCall(s *lua.State) int {
	if s.Top() == 0 {
		s.Push(lua.True)
	}
	lua.ProtectedCall(s)
	if t := s.Table(s.Arg(2)); t != nil && s.Arg(1) == lua.False {
		if text := t.Field(interpreterOf(s).err); text.IsString() || text.IsNumber() {
			s.SetArg(2, text)
		} else {
			s.Push(text)
		}
	}
	return s.Top()
}

// interpreter is a Lua state with the server's libraries, and that state's lua.Host.
type interpreter struct {
	*environment
	share
	state *lua.State
	json  codec.Settings

	request request
	reply   resp.Writer // of the last command
	// registry is set while a library's body runs.
	registry *registry
}

func newInterpreter() *interpreter {
	in := &interpreter{environment: sharedEnvironment()}
	in.state = in.template.New(in)
	return in
}

func interpreterOf(s *lua.State) *interpreter { return s.Host.(*interpreter) }

// run calls body with the state ready for it. If that fails it returns the error
// reply, where that arose, and whether the run was ended from outside.
func (in *interpreter) run(host Host, body func()) (fault, place string, halted bool) {
	in.join(host)
	in.json, in.reply = codec.DefaultSettings, resp.Writer{Buf: in.reply.Buf, Limit: in.limit}
	if failure := in.state.Run(in.limit/smallPart, in.limit, body); failure != nil {
		fault, halted = in.describe(failure), failure.Halt != nil
		if failure.Line > 0 {
			place = fmt.Sprintf(" script: on %s:%d.", failure.Source, failure.Line)
		}
	}
	in.state.Reset()
	in.leave()
	if cap(in.reply.Buf) > keptBuffer {
		in.reply.Buf = nil
	}
	return fault, place, halted
}

// answer is run for a body that leaves a function and its arguments on the stack. It
// writes the reply of that function.
func (in *interpreter) answer(host Host, out *resp.Writer, prepare func()) (halted bool) {
	fault, place, halted := in.run(host, func() {
		s := in.state
		prepare()
		if err := in.awaitRoom(); err != nil {
			s.Halt(err)
		}
		s.Call(s.Top()-1, 1)
		in.writeResult(out, s.Arg(1))
	})
	if fault != "" || place != "" {
		out.Error(fault + place)
	}
	return halted
}

func (in *interpreter) list(elements [][]byte) lua.Value {
	t := in.state.NewTable(len(elements), 0)
	for i, element := range elements {
		t.Elements()[i] = in.state.String(element)
	}
	return t.Value()
}

// describe returns the error reply for a failed run.
func (in *interpreter) describe(failure *lua.Failure) string {
	if errors.Is(failure.Halt, lua.ErrMemory) {
		return fmt.Sprintf("ERR %v: running scripts may hold %d MiB together", lua.ErrMemory, in.limit>>20)
	} else if failure.Halt != nil {
		return failure.Halt.Error()
	}
	t := in.state.Table(failure.Value)
	if t == nil {
		return "ERR " + in.state.Describe(failure.Value)
	} else if text := t.Field(in.err); text.IsString() || text.IsNumber() {
		return strings.TrimPrefix(in.state.Describe(text), "-")
	}
	return "ERR unknown error"
}
