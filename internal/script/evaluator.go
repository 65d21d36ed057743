package script

import (
	"sync"

	"shoal/internal/script/lua"
	"shoal/internal/wire/resp"
)

// keptCode bounds the bytes of the scripts that an evaluator has loaded. Past it, the evaluator is dropped.
const keptCode = 4 << 20

// evaluator runs any script, since no script can leave anything behind in one.
type evaluator struct {
	*interpreter
	loaded map[*lua.Chunk]lua.Value
	size   int // of those
}

var evaluators = sync.Pool{New: func() any { return newEvaluator() }}

func newEvaluator() *evaluator {
	return &evaluator{interpreter: newInterpreter(), loaded: map[*lua.Chunk]lua.Value{}}
}

// Run writes one reply to out, after its last call of the host. It leaves keys and
// args as they are, and they must stay so until it returns. It is safe for concurrent use.
func (s *Script) Run(host Host, keys, args [][]byte, out *resp.Writer) {
	e := evaluators.Get().(*evaluator)
	if e.evaluate(s, host, keys, args, out); e.size <= keptCode && !e.state.Bloated() {
		evaluators.Put(e)
	}
}

func (e *evaluator) evaluate(script *Script, host Host, keys, args [][]byte, out *resp.Writer) {
	s := e.state
	main, ok := e.loaded[script.chunk]
	if !ok {
		// A run of its own, so that the script's values need not be kept with it.
		fault, _, _ := e.run(host, func() {
			main = s.Load(script.chunk)
			s.Keep(main)
		})
		if fault != "" {
			out.Error(fault)
			return
		}
		e.loaded[script.chunk], e.size = main, s.Exempt()
	}
	e.answer(host, out, func() {
		s.SetGlobal(e.keys, e.list(keys))
		s.SetGlobal(e.argv, e.list(args))
		s.Push(main)
	})
	s.SetGlobal(e.keys, lua.False)
	s.SetGlobal(e.argv, lua.False)
}
