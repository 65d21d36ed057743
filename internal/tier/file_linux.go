package tier

import "golang.org/x/sys/unix"

// bypassCache is advice, as is uncache: a refusal costs memory, not data.
func (f *file) bypassCache() {
	if _, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT); err != nil {
		f.cached = true
		_ = unix.Fadvise(f.fd, 0, 0, unix.FADV_RANDOM)
	}
}

func (f *file) uncache(offset int64, length int) {
	if f.cached {
		_ = unix.Fdatasync(f.fd) // only clean pages can go
		_ = unix.Fadvise(f.fd, offset, int64(length), unix.FADV_DONTNEED)
	}
}
