package script

import (
	"errors"
	"fmt"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/codec"
	"shoal/internal/script/vm"
	"shoal/internal/wire/resp"
)

// keptBuffer bounds the bytes of a buffer that an idle interpreter keeps.
const keptBuffer = 64 << 10

// interpreter is a Lua state with the server's libraries.
type interpreter struct {
	*vm.State
	main       *lua.LFunction // of whichever script runs
	view       *lua.LTable    // of the globals, read-only
	keys, args globalList

	host    Host
	request request
	reply   resp.Writer // of the last command
}

func newInterpreter() *interpreter {
	in := &interpreter{State: vm.New()}
	in.Poll = func() error { return in.host.Poll() }
	in.Rest = func(d time.Duration) error { return in.host.Rest(d) }
	in.main = in.Load(nil)
	in.view = in.main.Env
	installServer(in.State, in.Globals, in.serverTable())
	codec.Install(in.State)
	return in
}

func installServer(s *vm.State, globals, server *lua.LTable) {
	view := s.Freeze(server)
	globals.RawSetString("redis", view)
	globals.RawSetString("server", view)
}

func (in *interpreter) evaluate(s *Script, host Host, keys, args [][]byte, out *resp.Writer) {
	in.main.Proto, in.main.Env = s.chunk, in.view
	if !s.setsGlobals {
		in.main.Env = in.Globals // saves two lookups for each name
	}
	in.keys.fill(in.Globals, "KEYS", keys)
	in.args.fill(in.Globals, "ARGV", args)
	in.run(host, out, in.main)
}

// reuses bounds the runs that share a table, since it keeps room for all that they
// put in it.
const reuses = 256

// globalList is KEYS or ARGV. A short script spends a quarter of its time making
// them, unless the last run's are refilled.
type globalList struct {
	table *lua.LTable
	uses  int
}

func (g *globalList) fill(globals *lua.LTable, name string, elements [][]byte) {
	if g.uses++; g.table == nil || g.uses > reuses || !vm.Truncate(g.table, len(elements)) {
		*g = globalList{table: list(elements)}
		globals.RawSetString(name, g.table)
		return
	}
	for i, element := range elements {
		if last, ok := vm.At(g.table, i+1).(lua.LString); !ok || string(last) != string(element) {
			g.table.RawSetInt(i+1, lua.LString(element))
		}
	}
}

func list(elements [][]byte) *lua.LTable {
	t := vm.NewTable(len(elements), 0)
	for i, element := range elements {
		t.RawSetInt(i+1, lua.LString(element))
	}
	return t
}

func (in *interpreter) run(host Host, out *resp.Writer, fn *lua.LFunction, args ...lua.LValue) {
	in.Join(host.Memory())
	in.host, in.reply = host, resp.Writer{Buf: in.reply.Buf, Limit: in.MaxMemory}
	in.AwaitRoom()
	result, failure := in.Run(fn, args...)
	if failure != nil {
		out.Error(in.describe(failure) + place(failure))
	} else {
		in.writeResult(out, result)
	}
	in.Leave()
	in.host = nil
	if cap(in.reply.Buf)+cap(in.request.bytes) > keptBuffer {
		in.reply.Buf, in.request = nil, request{}
	}
}

// describe returns the error reply for a failed run.
func (in *interpreter) describe(failure *vm.Error) string {
	if halt := in.Halted(); errors.Is(halt, vm.ErrMemory) {
		return memoryError(in.MaxMemory)
	} else if halt != nil {
		return halt.Error()
	}
	if t, ok := failure.Value.(*lua.LTable); ok {
		if text, ok := vm.ToString(t.RawGetString("err")); ok {
			return strings.TrimPrefix(text, "-")
		}
		return "ERR unknown error"
	}
	if text, ok := vm.ToString(failure.Value); ok {
		return "ERR " + text
	}
	return "ERR " + failure.Value.String()
}

func memoryError(limit int) string {
	return fmt.Sprintf("ERR %v: running scripts may hold %d MiB together", vm.ErrMemory, limit>>20)
}

func place(failure *vm.Error) string {
	if failure.Line <= 0 {
		return ""
	}
	return fmt.Sprintf(" script: on @%s:%d.", failure.Source, failure.Line)
}
