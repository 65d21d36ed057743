package vm

import (
	"math"
	"math/rand/v2"
	"time"

	lua "github.com/yuin/gopher-lua"
)

func mathTable() *lua.LTable {
	lib := Library{
		"random": random, "max": extreme(1), "min": extreme(-1),
		"randomseed": func(l *lua.LState) int {
			Of(l).random.seed(uint32(IntArg(l, 1)))
			return 0
		},
		"modf": func(l *lua.LState) int {
			whole, fraction := math.Modf(NumberArg(l, 1))
			if math.IsInf(whole, 0) {
				fraction = math.Copysign(0, whole)
			}
			return ReturnNumber(l, whole) + ReturnNumber(l, fraction)
		},
		"frexp": func(l *lua.LState) int {
			fraction, exponent := math.Frexp(NumberArg(l, 1))
			return ReturnNumber(l, fraction) + ReturnNumber(l, exponent)
		},
		"ldexp": func(l *lua.LState) int { return ReturnNumber(l, math.Ldexp(NumberArg(l, 1), IntArg(l, 2))) },
	}
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		lib[name] = func(l *lua.LState) int { return ReturnNumber(l, fn(NumberArg(l, 1))) }
	}
	for name, fn := range map[string]func(a, b float64) float64{"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": math.Pow} {
		lib[name] = func(l *lua.LState) int { return ReturnNumber(l, fn(NumberArg(l, 1), NumberArg(l, 2))) }
	}
	t := lib.Table()
	t.RawSetString("pi", lua.LNumber(math.Pi))
	t.RawSetString("huge", lua.LNumber(math.Inf(1)))
	return t
}

// log10 is exact for powers of ten, as C's is: scripts count digits with it.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) < 300 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func extreme(sign float64) lua.LGFunction {
	return func(l *lua.LState) int {
		best := NumberArg(l, 1)
		for i := 2; i <= l.GetTop(); i++ {
			if n := NumberArg(l, i); sign*n > sign*best {
				best = n
			}
		}
		return ReturnNumber(l, best)
	}
}

// rand48 is POSIX's lrand48, so that a seed gives the numbers that it does in
// Redis. Until a run seeds it, it starts anywhere.
type rand48 struct {
	x      uint64
	seeded bool
}

func (r *rand48) seed(n uint32) { *r = rand48{x: uint64(n)<<16 | 0x330E, seeded: true} }

func (r *rand48) fraction() float64 {
	if !r.seeded {
		r.seed(rand.Uint32())
	}
	r.x = (r.x*0x5DEECE66D + 0xB) & (1<<48 - 1)
	return float64(r.x>>17%math.MaxInt32) / math.MaxInt32
}

func random(l *lua.LState) int {
	fraction, low, top := Of(l).random.fraction(), 1, l.GetTop()
	switch top {
	case 0:
		return ReturnNumber(l, fraction)
	case 1:
	case 2:
		low = IntArg(l, 1)
	default:
		Fail(l, "wrong number of arguments")
	}
	high := IntArg(l, top)
	if low > high {
		BadArgument(l, top, "interval is empty")
	}
	return ReturnNumber(l, math.Floor(fraction*float64(high-low+1))+float64(low))
}

var (
	started   = time.Now()
	osLibrary = Library{"clock": func(l *lua.LState) int { return ReturnNumber(l, time.Since(started).Seconds()) }}
)
