package stream

import (
	"math/bits"

	"shoal/internal/wire/resp"
)

// A node's weight is the size that it has in Redis, as a listpack. Ending nodes by
// weight makes approximate trimming remove the very entries that Redis removes.

const emptyWeight = 7

func intWeight(n int64) int {
	switch width := bits.Len64(uint64(n^n>>63)) + 1; {
	case n >= 0 && n < 1<<7:
		return 2
	case width <= 13:
		return 3
	case width <= 32:
		return 2 + (width+7)/8
	}
	return 10
}

func stringWeight(s []byte) int {
	if n, ok := resp.ParseInt(s); ok {
		return intWeight(n)
	}
	size := len(s) + 5
	if len(s) < 1<<6 {
		size = len(s) + 1
	} else if len(s) < 1<<12 {
		size = len(s) + 2
	}
	return size + numberSize(uint64(size))
}
