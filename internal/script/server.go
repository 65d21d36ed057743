package script

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/base/version"
	"shoal/internal/script/lua"
	"shoal/internal/wire/resp"
)

// logLevels are in the order of their numbers in Lua.
var logLevels = []struct {
	name  string
	level slog.Level
}{{"LOG_DEBUG", slog.LevelDebug}, {"LOG_VERBOSE", slog.LevelDebug}, {"LOG_NOTICE", slog.LevelInfo}, {"LOG_WARNING", slog.LevelWarn}}

// basicTable returns the part of the redis table that a library has as it loads.
func basicTable(s *lua.State) *lua.Table {
	t := s.NewLibrary(lua.Library{"log": writeLog})
	for i, level := range logLevels {
		s.SetField(t, level.name, lua.Int(i))
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(version.Redis, "%d.%d.%d", &major, &minor, &patch) // a constant
	for _, product := range []string{"REDIS", "VALKEY"} {
		s.SetField(t, product+"_VERSION", s.Text(version.Redis))
		s.SetField(t, product+"_VERSION_NUM", lua.Int(major<<16|minor<<8|patch))
	}
	s.SetField(t, "SERVER_NAME", s.Text("shoal"))
	return t
}

func serverTable(s *lua.State) *lua.Table {
	t := s.AddLibrary(basicTable(s), lua.Library{
		"call": callCommand, "pcall": tryCommand, "acl_check_cmd": checkACL, "setresp": setProtocol, "set_repl": setPropagation,
		"error_reply": errorReply, "status_reply": statusReply, "sha1hex": sha1Hex,
		"replicate_commands": func(s *lua.State) int { return s.Return(lua.True) },
		// Outside a debugging session, these two do nothing in Redis either.
		"breakpoint": func(s *lua.State) int { return s.Return(lua.False) },
		"debug":      func(*lua.State) int { return 0 },
	})
	s.SetField(t, "REPL_NONE", lua.Int(0))
	s.SetField(t, "REPL_AOF", lua.Int(int(ToAOF)))
	s.SetField(t, "REPL_REPLICA", lua.Int(int(ToReplicas)))
	s.SetField(t, "REPL_SLAVE", lua.Int(int(ToReplicas)))
	s.SetField(t, "REPL_ALL", lua.Int(int(ToAOF|ToReplicas)))
	return t
}

// field returns a table with one field.
func (in *interpreter) field(name, value lua.Value) lua.Value {
	t := in.state.NewTable(0, 1)
	in.state.RawSet(t, name, value)
	return t.Value()
}

func errorTable(s *lua.State, reply string) lua.Value {
	in := interpreterOf(s)
	return in.field(in.err, s.Text(reply))
}

// refuse raises an error reply.
func refuse(s *lua.State, reason string) { s.Throw(errorTable(s, "ERR "+reason)) }

// textOf converts a string or a number.
func textOf(s *lua.State, v lua.Value) (string, bool) {
	if !v.IsString() && !v.IsNumber() {
		return "", false
	}
	return s.Describe(v), true
}

// request is a command. Its strings are the script's own bytes, and its numbers are
// spelled in a buffer that the next one reuses.
type request struct {
	args   [][]byte
	digits []byte
}

// keptArguments bounds the request whose buffers are reused.
const keptArguments = 1024

// read takes a command from the stack, or says why it is none.
func (r *request) read(s *lua.State) (fault string) {
	if s.Top() == 0 {
		return "Please specify at least one argument for this call"
	}
	r.args, r.digits = r.args[:0], r.digits[:0]
	size := 0
	for i := range s.Top() {
		var arg []byte
		switch v, start := s.Arg(i+1), len(r.digits); {
		case v.IsString():
			arg = s.Bytes(v)
		case !v.IsNumber():
			r.release()
			return "Command arguments must be strings or integers"
		case float64(lua.Integer(v.Float())) == v.Float():
			r.digits = strconv.AppendInt(r.digits, lua.Integer(v.Float()), 10)
			arg = r.digits[start:]
		default:
			r.digits = resp.AppendDouble(r.digits, v.Float())
			arg = r.digits[start:]
		}
		if arg == nil {
			arg = []byte{}
		}
		r.args, size = append(r.args, slices.Clip(arg)), size+len(arg)
	}
	s.Reserve(size) // one string may be many arguments, and the server copies each
	return ""
}

// release lets go of the script's strings.
func (r *request) release() {
	if clear(r.args); len(r.args) > keptArguments {
		*r = request{}
	}
}

// commandSteps is what a command counts for, in instructions.
const commandSteps = 40

func (in *interpreter) execute(s *lua.State) (_ lua.Value, failed bool) {
	s.Work(commandSteps)
	if fault := in.request.read(s); fault != "" {
		return errorTable(s, "ERR "+fault), true
	}
	in.reply.Buf = in.reply.Buf[:0]
	err := in.host.Call(in.request.args, &in.reply)
	if in.request.release(); err != nil {
		s.Halt(err)
	} else if in.reply.Overflowed {
		s.Halt(lua.ErrMemory)
	}
	unread := resp.Frames(in.reply.Buf)
	return in.readReply(&unread), resp.Frame(in.reply.Buf).Failed()
}

func callCommand(s *lua.State) int {
	reply, failed := interpreterOf(s).execute(s)
	if failed {
		s.Throw(reply)
	}
	return s.Return(reply)
}

func tryCommand(s *lua.State) int {
	reply, _ := interpreterOf(s).execute(s)
	return s.Return(reply)
}

func checkACL(s *lua.State) int {
	in := interpreterOf(s)
	if fault := in.request.read(s); fault != "" {
		refuse(s, fault)
	}
	permitted, err := in.host.Permits(in.request.args)
	if in.request.release(); err != nil {
		s.Throw(errorTable(s, err.Error()))
	}
	return s.Return(lua.Bool(permitted))
}

func soleInteger(s *lua.State, function string) int64 {
	if s.Top() != 1 {
		refuse(s, "server."+function+"() requires one argument.")
	}
	if n, ok := s.ToNumber(s.Arg(1)); ok {
		return lua.Integer(n)
	}
	return 0
}

func setProtocol(s *lua.State) int {
	protocol := soleInteger(s, "setresp")
	if protocol != 2 && protocol != 3 {
		refuse(s, "RESP version must be 2 or 3.")
	}
	interpreterOf(s).reply.RESP3 = protocol == 3
	return 0
}

func setPropagation(s *lua.State) int {
	targets := soleInteger(s, "set_repl")
	if targets&^int64(ToAOF|ToReplicas) != 0 {
		refuse(s, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	interpreterOf(s).host.Propagate(Targets(targets))
	return 0
}

func writeLog(s *lua.State) int {
	if s.Top() < 2 {
		refuse(s, "server.log() requires two arguments or more.")
	}
	level, ok := s.ToNumber(s.Arg(1))
	if !ok {
		refuse(s, "First argument must be a number (log level).")
	}
	if !(level >= 0 && level < float64(len(logLevels))) {
		refuse(s, "Invalid log level.")
	}
	message := s.NewBuffer()
	for i := 2; i <= s.Top(); i++ {
		if word := s.ToString(s.Arg(i)); word.IsString() {
			if i > 2 {
				message.AddByte(' ')
			}
			message.Add(s.Bytes(word))
		}
	}
	interpreterOf(s).host.Log(logLevels[int(level)].level, s.Describe(message.Value()))
	return 0
}

const badReplyArguments = "ERR wrong number or type of arguments"

func errorReply(s *lua.State) int {
	if !s.Arg(1).IsString() || s.Top() != 1 {
		return s.Return(errorTable(s, badReplyArguments))
	}
	text := strings.TrimPrefix(s.Describe(s.Arg(1)), "-")
	if !strings.Contains(text, " ") {
		text = "ERR " + text
	}
	return s.Return(errorTable(s, strings.TrimRight(text, "\r\n")))
}

func statusReply(s *lua.State) int {
	if !s.Arg(1).IsString() || s.Top() != 1 {
		return s.Return(errorTable(s, badReplyArguments))
	}
	in := interpreterOf(s)
	return s.Return(in.field(in.ok, s.Arg(1)))
}

func sha1Hex(s *lua.State) int {
	if s.Top() != 1 {
		refuse(s, "wrong number of arguments")
	}
	var text []byte
	if v := s.ToString(s.Arg(1)); v.IsString() {
		text = s.Bytes(v)
	}
	s.Work(len(text) / 4)
	return s.Return(s.Text(Digest(text)))
}
