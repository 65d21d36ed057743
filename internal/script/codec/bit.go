package codec

import (
	"fmt"
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"shoal/internal/script/vm"
)

var bitLibrary = vm.Library{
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
func wordArg(l *lua.LState, n int) uint32 {
	return uint32(math.Float64bits(vm.NumberArg(l, n) + (1<<52 + 1<<51)))
}

func unary(apply func(uint32) uint32) lua.LGFunction {
	return func(l *lua.LState) int { return vm.ReturnNumber(l, int32(apply(wordArg(l, 1)))) }
}

func folded(apply func(a, b uint32) uint32) lua.LGFunction {
	return func(l *lua.LState) int {
		word := wordArg(l, 1)
		for i := 2; i <= l.GetTop(); i++ {
			word = apply(word, wordArg(l, i))
		}
		return vm.ReturnNumber(l, int32(word))
	}
}

func shift(apply func(uint32, int) uint32) lua.LGFunction {
	return func(l *lua.LState) int { return vm.ReturnNumber(l, int32(apply(wordArg(l, 1), int(wordArg(l, 2)&31)))) }
}

func toHex(l *lua.LState) int {
	word, digits, format := wordArg(l, 1), 8, "%08x"
	if l.GetTop() > 1 {
		digits = int(int32(wordArg(l, 2)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	return vm.ReturnString(l, fmt.Sprintf(format, word)[8-min(digits, 8):])
}
