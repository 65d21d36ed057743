package codec

import (
	"fmt"
	"math"
	"math/bits"

	"shoal/internal/script/lua"
)

var bitLibrary = lua.Library{
	"tobit":   unary(func(a uint32) uint32 { return a }),
	"bnot":    unary(func(a uint32) uint32 { return ^a }),
	"bswap":   unary(bits.ReverseBytes32),
	"band":    folded(func(a, b uint32) uint32 { return a & b }),
	"bor":     folded(func(a, b uint32) uint32 { return a | b }),
	"bxor":    folded(func(a, b uint32) uint32 { return a ^ b }),
	"lshift":  shift(func(a uint32, n int) uint32 { return a << n }),
	"rshift":  shift(func(a uint32, n int) uint32 { return a >> n }),
	"arshift": shift(func(a uint32, n int) uint32 { return uint32(int32(a) >> n) }),
	"rol":     shift(bits.RotateLeft32),
	"ror":     shift(func(a uint32, n int) uint32 { return bits.RotateLeft32(a, -n) }),
	"tohex":   toHex,
}

// wordArg rounds an argument and keeps 32 bits. The sum leaves them at the end of
// its mantissa.
func wordArg(s *lua.State, n int) uint32 {
	return uint32(math.Float64bits(s.NumberArg(n) + (1<<52 + 1<<51)))
}

func returnWord(s *lua.State, word uint32) int { return s.Return(lua.Int(int(int32(word)))) }

func unary(apply func(uint32) uint32) lua.Native {
	return func(s *lua.State) int { return returnWord(s, apply(wordArg(s, 1))) }
}

func folded(apply func(a, b uint32) uint32) lua.Native {
	return func(s *lua.State) int {
		word := wordArg(s, 1)
		for i := 2; i <= s.Top(); i++ {
			word = apply(word, wordArg(s, i))
		}
		return returnWord(s, word)
	}
}

func shift(apply func(uint32, int) uint32) lua.Native {
	return func(s *lua.State) int { return returnWord(s, apply(wordArg(s, 1), int(wordArg(s, 2)&31))) }
}

func toHex(s *lua.State) int {
	word, digits, format := wordArg(s, 1), 8, "%08x"
	if s.Top() > 1 {
		digits = int(int32(wordArg(s, 2)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	return s.Return(s.Text(fmt.Sprintf(format, word)[8-min(digits, 8):]))
}
