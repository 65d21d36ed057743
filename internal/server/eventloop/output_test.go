package eventloop

import (
	"testing"

	"shoal/internal/wire/spool"
)

func TestASmallSpareDoesNotHideABlock(t *testing.T) {
	block := make([]byte, 1, spool.BlockSize)
	s := Socket{loop: &Loop{MaxSpareBytes: 1 << 20}}
	s.loop.keep(block)
	s.loop.keep(make([]byte, 100))
	s.Out.Buf = make([]byte, spool.BlockSize)
	if s.Expect(1000); &s.Out.Buf[:1][0] != &block[0] {
		t.Error("the output did not get the spare block")
	}
	if len(s.loop.spares) != 1 || s.loop.spareBytes != 100 {
		t.Errorf("%d spares of %d bytes are left", len(s.loop.spares), s.loop.spareBytes)
	}
}
