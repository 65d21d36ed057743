package lua

import (
	"math"
	"math/rand/v2"
	"time"
)

func (s *State) mathTable() *Table {
	lib := Library{
		"random": random, "max": extreme(1), "min": extreme(-1),
		"floor": func(s *State) int { return s.Return(number(math.Floor(s.NumberArg(1)))) },
		"ceil":  func(s *State) int { return s.Return(number(math.Ceil(s.NumberArg(1)))) },
		"randomseed": func(s *State) int {
			s.random.seed(uint32(s.IntArg(1)))
			return 0
		},
		"modf": func(s *State) int {
			whole, fraction := math.Modf(s.NumberArg(1))
			if math.IsInf(whole, 0) {
				fraction = math.Copysign(0, whole)
			}
			return s.returnFloat(whole) + s.returnFloat(fraction)
		},
		"frexp": func(s *State) int {
			fraction, exponent := math.Frexp(s.NumberArg(1))
			return s.returnFloat(fraction) + s.Return(Int(exponent))
		},
		"ldexp": func(s *State) int {
			exponent := s.IntArg(2)
			return s.returnFloat(math.Ldexp(s.NumberArg(1), exponent))
		},
	}
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		lib[name] = func(s *State) int { return s.returnFloat(fn(s.NumberArg(1))) }
	}
	for name, fn := range map[string]func(a, b float64) float64{"atan2": math.Atan2, "fmod": remainder, "mod": remainder, "pow": power} {
		lib[name] = func(s *State) int { return s.returnFloat(fn(s.NumberArg(1), s.NumberArg(2))) }
	}
	t := s.NewLibrary(lib)
	s.SetField(t, "pi", number(math.Pi))
	s.SetField(t, "huge", number(math.Inf(1)))
	return t
}

func (s *State) returnFloat(x float64) int { return s.Return(Number(x)) }

func remainder(x, y float64) float64 { return likeC(math.Mod(x, y), x, y) }

// log10 is exact for powers of ten, as C's is: scripts count digits with it.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) < 300 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func extreme(sign float64) Native {
	return func(s *State) int {
		best := s.NumberArg(1)
		for i := 2; i <= s.Top(); i++ {
			if n := s.NumberArg(i); sign*n > sign*best {
				best = n
			}
		}
		return s.returnFloat(best)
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

func random(s *State) int {
	fraction, low, top := s.random.fraction(), 1, s.Top()
	switch top {
	case 0:
		return s.returnFloat(fraction)
	case 1:
	case 2:
		low = s.IntArg(1)
	default:
		s.Fail("wrong number of arguments")
	}
	high := s.IntArg(top)
	if low > high {
		s.BadArgument(top, "interval is empty")
	}
	return s.returnFloat(math.Floor(fraction*float64(high-low+1)) + float64(low))
}

var (
	started   = time.Now()
	osLibrary = Library{"clock": func(s *State) int { return s.returnFloat(time.Since(started).Seconds()) }}
)
