//go:build !linux && !darwin

package tier

func (f *file) bypassCache()     { f.cached = true }
func (*file) uncache(int64, int) {}
