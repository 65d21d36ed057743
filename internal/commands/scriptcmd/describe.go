package scriptcmd

import (
	"fmt"

	"shoal/internal/base/glob"
	"shoal/internal/engine"
	"shoal/internal/script"
	"shoal/internal/wire/resp"
)

const engineName = "LUA"

func (f *Family) functionList(c *engine.Call) error {
	withCode, named, pattern := false, false, "*"
	for i := 2; i < len(c.Args); i++ {
		switch {
		case !withCode && c.Is(i, "WITHCODE"):
			withCode = true
		case named || !c.Is(i, "LIBRARYNAME"):
			return engine.Error(fmt.Sprintf("ERR Unknown argument %.128s", c.Args[i]))
		case i == len(c.Args)-1:
			return engine.Error("ERR library name argument was not given")
		default:
			i++
			named, pattern = true, fold(string(c.Args[i]))
		}
	}
	x, out := f.index(c), c.Reply
	start, listed := out.Mark(), 0
	for _, l := range x.of.All {
		if !glob.Match(pattern, fold(l.Name)) {
			continue
		}
		if listed++; withCode {
			out.Map(4)
		} else {
			out.Map(3)
		}
		out.Field("library_name").BulkString(l.Name)
		out.Field("engine").BulkString(engineName)
		out.BulkString("functions")
		var functions []*script.Function
		if compiled := x.compiled[l]; compiled != nil {
			functions = compiled.Functions
		}
		out.Array(len(functions))
		for _, fn := range functions {
			describe(out, fn)
		}
		if withCode {
			out.Field("library_code").BulkString(l.Code)
		}
	}
	out.ArrayAt(start, listed)
	return nil
}

func describe(out *resp.Writer, fn *script.Function) {
	out.Map(3)
	out.Field("name").BulkString(fn.Name)
	if out.BulkString("description"); fn.Description == "" {
		out.Null()
	} else {
		out.BulkString(fn.Description)
	}
	out.BulkString("flags")
	names := fn.Flags.Names()
	out.Set(len(names))
	for _, name := range names {
		out.Status(name)
	}
}

func (f *Family) functionStats(c *engine.Call) error {
	x, out := f.index(c), c.Reply
	out.Map(2)
	out.BulkString("running_script")
	if request, age := f.long.oldestFunction(); request == nil {
		out.Null()
	} else {
		out.Map(3)
		out.Field("name").BulkString(string(request[1]))
		out.Field("command").Array(len(request))
		for _, arg := range request {
			out.Bulk(arg)
		}
		out.Field("duration_ms").Int(age.Milliseconds())
	}
	out.Field("engines").Map(1)
	out.BulkString(engineName)
	out.Map(2)
	out.Field("libraries_count").Count(len(x.of.All))
	out.Field("functions_count").Count(len(x.byName))
	return nil
}
