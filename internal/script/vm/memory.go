package vm

import (
	"errors"
	"reflect"
	"runtime/metrics"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// grain is the size from which an allocation is counted before it is made.
const grain = 256 << 10

// ErrMemory ends a run for which its Pool has no room.
var ErrMemory = errors.New("not enough memory")

// gauge decides when to measure a run. Go does not say who allocated what, but
// a run cannot have grown by more than the whole process has allocated.
type gauge struct {
	held     int    // at the last measurement, with the large allocations since
	baseline uint64 // what the process had allocated by then
	hasTurn  bool
	sample   [1]metrics.Sample
}

func (g *gauge) allocated() uint64 {
	g.sample[0].Name = "/gc/heap/allocs:bytes"
	metrics.Read(g.sample[:])
	return g.sample[0].Value.Uint64()
}

func (g *gauge) due(limit, total int) bool {
	now, step := g.allocated(), limit/sharedPart
	if g.baseline == 0 {
		g.baseline = now
	}
	if g.hasTurn {
		step = max(limit-g.held, limit/4)
	} else if total-g.held > step {
		// It may have to wait, and should hold little by then.
		step = min(step, max(limit/smallPart, g.held))
	}
	return now-g.baseline >= uint64(step)
}

// Reserve must precede the making of a string of that size.
func (s *State) Reserve(size int) { s.Grow(0, size) }

// Copy makes a value of part of a string. The part itself would keep the whole
// alive, uncounted.
func (s *State) Copy(part string) lua.LValue {
	s.Reserve(len(part))
	return lua.LString(strings.Clone(part))
}

// Grow must accompany the growth of a buffer that no Lua value refers to yet.
func (s *State) Grow(size, more int) {
	if more > s.MaxMemory-size {
		s.stop(ErrMemory)
	}
	if grains := (size+more)/grain - size/grain; grains > 0 && s.halt == nil && len(s.running) > 0 && !s.assume(grains*grain) {
		if s.measure(size, more); s.halt != nil {
			s.stop(s.halt)
		}
	}
	s.Work(1 + more/64)
}

// Extend is Grow that also makes the room. It doubles the buffer: the smaller steps
// of append leave four times its size to the collector.
func (s *State) Extend(buffer []byte, more int) []byte {
	s.Grow(len(buffer), more)
	if more <= cap(buffer)-len(buffer) {
		return buffer
	}
	return append(make([]byte, 0, min(2*len(buffer)+max(more, 64), s.MaxMemory)), buffer...)
}

// What gopher-lua's values cost, roughly, in bytes.
const (
	slotSize     = 24
	tableSize    = 96
	hashSize     = 512
	hashSlotSize = 128
	closureSize  = 96
	threadSize   = 16 << 10
	sharedString = 256 // a string this long is counted once, however many refer to it
)

// GapSize returns the bytes of the empty slots that t gains with an index.
func GapSize(t *lua.LTable, index lua.LNumber) int {
	if !isArrayIndex(index) {
		return 0
	}
	return max(int(index)-t.Len(), 0) * slotSize
}

// census adds up what a run can reach.
type census struct {
	size    int
	seen    map[lua.LValue]struct{}
	pending []lua.LValue
	// strings holds addresses, since equal strings need not share their bytes.
	strings map[uintptr]struct{}
}

// measure may halt the run, or have it wait. It holds loose bytes that no value
// refers to, and is about to take more.
func (s *State) measure(loose, more int) {
	c := census{size: loose, seen: map[lua.LValue]struct{}{}, strings: map[uintptr]struct{}{}}
	c.add(s.Globals)
	for _, l := range s.running {
		c.add(l)
	}
	for n := 1; len(c.pending) > 0 && c.size <= s.MaxMemory && s.halt == nil; n++ {
		last := len(c.pending) - 1
		value := c.pending[last]
		c.pending = c.pending[:last]
		c.visit(value)
		if n%PollSteps == 0 {
			s.halt = s.pollHost()
		}
	}
	if s.halt == nil {
		s.halt = s.await(c.size, more)
	}
	s.memory.baseline = s.memory.allocated()
}

func (c *census) add(value lua.LValue) {
	switch v := value.(type) {
	case lua.LString:
		c.addString(value, len(v))
		return
	case *lua.LTable, *lua.LFunction, *lua.LState:
	default:
		return
	}
	if _, seen := c.seen[value]; !seen {
		c.seen[value] = struct{}{}
		c.pending = append(c.pending, value)
	}
}

func (c *census) addString(text lua.LValue, size int) {
	if size >= sharedString {
		address := reflect.ValueOf(text).Pointer()
		if _, seen := c.strings[address]; seen {
			return
		}
		c.strings[address] = struct{}{}
	}
	c.size += size
}

func (c *census) visit(value lua.LValue) {
	switch v := value.(type) {
	case *lua.LTable:
		c.visitTable(v)
	case *lua.LFunction:
		c.size += closureSize
		if !v.IsG && v.Proto.LineDefined == 0 {
			c.size += chunkSize(v.Proto)
		}
		for _, up := range v.Upvalues {
			if up != nil {
				c.add(up.Value())
			}
		}
	case *lua.LState:
		c.visitThread(v)
	}
}

func chunkSize(p *lua.FunctionProto) int {
	size := 4096 + 12*len(p.Code)
	for _, constant := range p.Constants {
		size += slotSize + len(lua.LVAsString(constant))
	}
	for _, inner := range p.FunctionPrototypes {
		size += chunkSize(inner)
	}
	return size
}

// A table keeps room for each key that it has ever had, which only its private
// fields tell.
var (
	arrayField, _ = reflect.TypeFor[lua.LTable]().FieldByName("array")
	keysField, _  = reflect.TypeFor[lua.LTable]().FieldByName("keys")
)

func (c *census) visitTable(t *lua.LTable) {
	fields := reflect.ValueOf(t).Elem()
	keys := fields.FieldByIndex(keysField.Index)
	c.size += tableSize + fields.FieldByIndex(arrayField.Index).Cap()*slotSize + min(keys.Len(), 1)*hashSize + keys.Len()*hashSlotSize
	for i := range keys.Len() {
		if key := keys.Index(i).Elem(); key.Kind() == reflect.String {
			c.add(lua.LString(key.String()))
		}
	}
	c.add(t.Metatable)
	t.ForEach(func(key, value lua.LValue) {
		if key.Type() != lua.LTString {
			c.add(key)
		}
		c.add(value)
	})
}

// visitThread reads the whole stack as locals of the top frame: those numbered
// below 1 are its callers'.
func (c *census) visitThread(l *lua.LState) {
	slots := int(reflect.ValueOf(l).Elem().FieldByName("reg").Elem().FieldByName("top").Int())
	c.size += threadSize + slots*slotSize
	if bottom, ok := l.GetStack(-1); ok {
		fn, _ := l.GetInfo("f", bottom, lua.LNil)
		c.add(fn)
	}
	if top, ok := l.GetStack(0); ok {
		for i := range slots {
			_, value := l.GetLocal(top, l.GetTop()-i)
			c.add(value)
		}
	}
}
