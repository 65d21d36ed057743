package tablecmd

import (
	"slices"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func docs(c *engine.Call) error {
	seen := map[*engine.Spec]bool{nil: true}
	writeDocs(c.Reply, slices.DeleteFunc(slices.Clone(asked(c)), func(s *engine.Spec) (again bool) {
		again, seen[s] = seen[s], true
		return again
	}))
	return nil
}

func writeDocs(w *resp.Writer, specs []*engine.Spec) {
	w.Map(len(specs))
	for _, s := range specs {
		w.BulkString(s.FullName())
		start, fields := w.Mark(), 2
		w.Field("summary").BulkString(s.Summary)
		w.Field("group").BulkString(string(s.Group))
		if len(s.Subcommands) > 0 {
			fields++
			writeDocs(w.Field("subcommands"), s.Subcommands)
		}
		// Even when empty, or the stock clients' help prints "(null)".
		if syntax, known := syntaxOf(s); known || len(s.Subcommands) > 0 {
			fields++
			(&argumentWriter{w: w.Field("arguments"), keys: s.Keys}).write(parseSyntax(syntax))
		}
		w.MapAt(start, fields)
	}
}

// argumentWriter writes the arguments of one command.
type argumentWriter struct {
	w    *resp.Writer
	keys []engine.KeySpec
	// nextKey is the index in keys of the next key argument's specification.
	nextKey int
}

func (aw *argumentWriter) write(arguments []argument) {
	w := aw.w
	w.Array(len(arguments))
	for _, a := range arguments {
		start, fields := w.Mark(), 2
		field := func(name string) *resp.Writer {
			fields++
			return w.Field(name)
		}
		w.Field("name").BulkString(a.name)
		w.Field("type").BulkString(string(a.kind))
		if a.parts == nil {
			field("display_text").BulkString(a.name)
		}
		if a.kind == key && len(aw.keys) > 0 {
			field("key_spec_index").Count(aw.keySpec())
		}
		if a.token != "" {
			field("token").BulkString(a.token)
		}
		if flags := applying([]term{{"optional", a.optional}, {"multiple", a.repeats}, {"multiple_token", a.tokenRepeats}}); flags != nil {
			writeStatuses(field("flags"), flags)
		}
		if a.parts != nil {
			field("arguments")
			aw.write(a.parts)
		}
		w.MapAt(start, fields)
	}
}

// keySpec takes the specifications in order. It passes over one for the keys that a pattern names.
func (aw *argumentWriter) keySpec() int {
	i := min(aw.nextKey, len(aw.keys)-1)
	if k := aw.keys[i]; k.Index == 0 && k.Keyword == "" {
		i = len(aw.keys) - 1
	}
	aw.nextKey = i + 1
	return i
}
