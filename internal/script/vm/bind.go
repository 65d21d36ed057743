package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// Builtins lets compiled code hold library functions as constants, which saves
// three lookups for each use of a name such as math.floor. Code is shared between
// States, so each constant is a relay to the running State's own function.
type Builtins struct {
	names  []builtin // one for each relay
	relays map[builtin]*lua.LFunction
}

// builtin names a function. The library is "" for a global one.
type builtin struct{ library, name string }

// NewBuiltins covers the functions that a model has in its globals and its libraries.
func NewBuiltins(model *State) *Builtins {
	b := &Builtins{relays: map[builtin]*lua.LFunction{}}
	made := map[*lua.LFunction]*lua.LFunction{} // a function may have several names
	cover := func(library string, t *lua.LTable) {
		t.ForEach(func(key, value lua.LValue) {
			fn, ok := value.(*lua.LFunction)
			if !ok || !fn.IsG {
				return
			}
			name := builtin{library, key.String()}
			if i := len(b.names); made[fn] == nil {
				b.names = append(b.names, name)
				made[fn] = Function(func(l *lua.LState) int { return Of(l).builtins[i](l) })
			}
			b.relays[name] = made[fn]
		})
	}
	cover("", model.Globals)
	model.Globals.ForEach(func(key, value lua.LValue) {
		if view, ok := value.(*lua.LTable); ok && view != model.env && model.Contents(view) != view {
			cover(key.String(), model.Contents(view))
		}
	})
	return b
}

// Adopt lets a State that was made as the model was run bound code. Its libraries
// get the relays too, so that a function is one value however it is reached.
func (s *State) Adopt(b *Builtins) {
	for _, n := range b.names {
		s.builtins = append(s.builtins, s.library(n.library).RawGetString(n.name).(*lua.LFunction).GFunction)
	}
	for n, relay := range b.relays {
		s.library(n.library).RawSetString(n.name, relay)
	}
}

func (s *State) library(name string) *lua.LTable {
	if name == "" {
		return s.Globals
	}
	return s.Contents(s.Globals.RawGetString(name).(*lua.LTable))
}

// Bind replaces each lookup of a builtin. The code may then run only in a State
// that has adopted b, under the globals that it had then.
func (b *Builtins) Bind(p *lua.FunctionProto) {
	targets, sourced := jumpTargets(p), len(p.Constants)
	for pc, word := range p.Code {
		get := instruction(word)
		if get.opcode() != lua.OP_GETGLOBAL || len(p.Constants) > maxBx {
			continue
		}
		global := p.Constants[get.bx()].String()
		relay := b.relays[builtin{"", global}]
		if field, ok := instruction(p.Code[pc+1]).fieldInPlace(get.a()); relay == nil && ok && !targets[pc+1] {
			if relay = b.relays[builtin{global, p.Constants[field].String()}]; relay != nil {
				p.Code[pc+1] = encode(lua.OP_NOP, 0, 0)
			}
		}
		if relay == nil {
			continue
		}
		i := slices.Index(p.Constants[sourced:], lua.LValue(relay))
		if i < 0 {
			i, p.Constants = len(p.Constants)-sourced, append(p.Constants, relay)
		}
		p.Code[pc] = encode(lua.OP_LOADK, get.a(), sourced+i)
	}
	for _, inner := range p.FunctionPrototypes {
		b.Bind(inner)
	}
}

func jumpTargets(p *lua.FunctionProto) map[int]bool {
	targets := map[int]bool{}
	for pc, word := range p.Code {
		switch i := instruction(word); i.opcode() {
		case lua.OP_JMP, lua.OP_FORLOOP, lua.OP_FORPREP:
			targets[pc+1+i.bx()-maxBx/2] = true
		}
	}
	return targets
}
