package script

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/base/version"
	"shoal/internal/script/vm"
	"shoal/internal/wire/resp"
)

// logLevels are in the order of their numbers in Lua.
var logLevels = []struct {
	name  string
	level slog.Level
}{{"LOG_DEBUG", slog.LevelDebug}, {"LOG_VERBOSE", slog.LevelDebug}, {"LOG_NOTICE", slog.LevelInfo}, {"LOG_WARNING", slog.LevelWarn}}

// basicTable returns the part of the redis table that a library has as it loads.
func (in *interpreter) basicTable() *lua.LTable {
	t := vm.Field("log", vm.Function(in.log))
	for i, level := range logLevels {
		t.RawSetString(level.name, lua.LNumber(i))
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(version.Redis, "%d.%d.%d", &major, &minor, &patch) // a constant
	for _, product := range []string{"REDIS", "VALKEY"} {
		t.RawSetString(product+"_VERSION", lua.LString(version.Redis))
		t.RawSetString(product+"_VERSION_NUM", lua.LNumber(major<<16|minor<<8|patch))
	}
	t.RawSetString("SERVER_NAME", lua.LString("shoal"))
	return t
}

func (in *interpreter) serverTable() *lua.LTable {
	t := vm.Library{
		"call": in.call, "pcall": in.protectedCall, "acl_check_cmd": in.checkACL,
		"setresp": in.setProtocol, "set_repl": in.setPropagation,
		"error_reply": errorReply, "status_reply": statusReply, "sha1hex": sha1Hex,
		"replicate_commands": func(l *lua.LState) int { return vm.Return(l, lua.LTrue) },
		// Outside a debugging session, these two do nothing in Redis either.
		"breakpoint": func(l *lua.LState) int { return vm.Return(l, lua.LFalse) },
		"debug":      func(*lua.LState) int { return 0 },
	}.AddTo(in.basicTable())
	t.RawSetString("REPL_NONE", lua.LNumber(0))
	t.RawSetString("REPL_AOF", lua.LNumber(ToAOF))
	t.RawSetString("REPL_REPLICA", lua.LNumber(ToReplicas))
	t.RawSetString("REPL_SLAVE", lua.LNumber(ToReplicas))
	t.RawSetString("REPL_ALL", lua.LNumber(ToAOF|ToReplicas))
	return t
}

func errorTable(reply string) *lua.LTable { return vm.Field("err", lua.LString(reply)) }

// refuse raises an error reply.
func refuse(l *lua.LState, reason string) { vm.Throw(l, errorTable("ERR "+reason)) }

// request is a command, in buffers that the next one reuses.
type request struct {
	args  [][]byte
	bytes []byte
}

// read takes a command from the stack, or says why it is none.
func (r *request) read(l *lua.LState) (fault string) {
	if l.GetTop() == 0 {
		return "Please specify at least one argument for this call"
	}
	r.args, r.bytes = r.args[:0], r.bytes[:0]
	state := vm.Of(l)
	for i, n := 1, l.GetTop(); i <= n; i++ {
		start := len(r.bytes)
		switch v := l.Get(i).(type) {
		case lua.LString:
			r.bytes = append(state.Extend(r.bytes, len(v)), v...)
		case lua.LNumber:
			if whole := vm.Integer(float64(v)); lua.LNumber(whole) == v {
				r.bytes = strconv.AppendInt(r.bytes, whole, 10)
			} else {
				r.bytes = resp.AppendDouble(r.bytes, float64(v))
			}
		default:
			return "Command arguments must be strings or integers"
		}
		r.args = append(r.args, r.bytes[start:len(r.bytes):len(r.bytes)])
	}
	return ""
}

// commandSteps is what a command counts for, in instructions.
const commandSteps = 10

func (in *interpreter) execute(l *lua.LState) (_ lua.LValue, failed bool) {
	in.Work(commandSteps)
	if fault := in.request.read(l); fault != "" {
		return errorTable("ERR " + fault), true
	}
	in.reply.Buf = in.reply.Buf[:0]
	in.host.Call(in.request.args, &in.reply)
	if in.reply.Overflowed {
		in.Reserve(in.MaxMemory + 1)
	}
	in.Reserve(len(in.reply.Buf))
	unread := resp.Frames(in.reply.Buf)
	return readReply(&unread), resp.Frame(in.reply.Buf).Failed()
}

func (in *interpreter) call(l *lua.LState) int {
	reply, failed := in.execute(l)
	if failed {
		vm.Throw(l, reply)
	}
	return vm.Return(l, reply)
}

func (in *interpreter) protectedCall(l *lua.LState) int {
	reply, _ := in.execute(l)
	return vm.Return(l, reply)
}

func (in *interpreter) checkACL(l *lua.LState) int {
	if fault := in.request.read(l); fault != "" {
		refuse(l, fault)
	}
	permitted, err := in.host.Permits(in.request.args)
	if err != nil {
		vm.Throw(l, errorTable(err.Error()))
	}
	return vm.Return(l, lua.LBool(permitted))
}

func soleInteger(l *lua.LState, function string) int64 {
	if l.GetTop() != 1 {
		refuse(l, "server."+function+"() requires one argument.")
	}
	n, _ := vm.ToNumber(l.Get(1))
	return vm.Integer(n)
}

func (in *interpreter) setProtocol(l *lua.LState) int {
	protocol := soleInteger(l, "setresp")
	if protocol != 2 && protocol != 3 {
		refuse(l, "RESP version must be 2 or 3.")
	}
	in.reply.RESP3 = protocol == 3
	return 0
}

func (in *interpreter) setPropagation(l *lua.LState) int {
	targets := soleInteger(l, "set_repl")
	if targets&^int64(ToAOF|ToReplicas) != 0 {
		refuse(l, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	in.host.Propagate(Targets(targets))
	return 0
}

func (in *interpreter) log(l *lua.LState) int {
	if l.GetTop() < 2 {
		refuse(l, "server.log() requires two arguments or more.")
	}
	level, ok := vm.ToNumber(l.Get(1))
	if !ok {
		refuse(l, "First argument must be a number (log level).")
	}
	if !(level >= 0 && level < float64(len(logLevels))) {
		refuse(l, "Invalid log level.")
	}
	message := vm.NewBuffer(l)
	for i := 2; i <= l.GetTop(); i++ {
		if word, ok := vm.ToString(l.Get(i)); ok {
			if i > 2 {
				message.Add(" ")
			}
			message.Add(word)
		}
	}
	in.host.Log(logLevels[int(level)].level, message.String())
	return 0
}

const badReplyArguments = "ERR wrong number or type of arguments"

func errorReply(l *lua.LState) int {
	argument, ok := l.Get(1).(lua.LString)
	if !ok || l.GetTop() != 1 {
		return vm.Return(l, errorTable(badReplyArguments))
	}
	text := strings.TrimPrefix(string(argument), "-")
	if !strings.Contains(text, " ") {
		text = "ERR " + text
	}
	return vm.Return(l, errorTable(strings.TrimRight(text, "\r\n")))
}

func statusReply(l *lua.LState) int {
	if l.Get(1).Type() != lua.LTString || l.GetTop() != 1 {
		return vm.Return(l, errorTable(badReplyArguments))
	}
	return vm.Return(l, vm.Field("ok", l.Get(1)))
}

func sha1Hex(l *lua.LState) int {
	if l.GetTop() != 1 {
		refuse(l, "wrong number of arguments")
	}
	text, _ := vm.ToString(l.Get(1))
	vm.Of(l).Reserve(len(text))
	return vm.ReturnString(l, Digest([]byte(text)))
}
