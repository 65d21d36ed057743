package tier

import "golang.org/x/sys/unix"

func (f *file) bypassCache() {
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_NOCACHE, 1)
	f.cached = err != nil
}

func (*file) uncache(int64, int) {}
