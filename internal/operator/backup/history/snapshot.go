package history

import (
	"cmp"
	"crypto/rand"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"

	"shoal/internal/persistence/disk"
)

var snapshotName = regexp.MustCompile(`^snapshot-[a-z2-7]{8}\.rdb\.zst$`)

// newEncoder keeps to one goroutine and a small window, so its memory is a few megabytes.
func newEncoder(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockBytes))
}

// WriteSnapshot compresses what write produces into a new file, and returns its name.
// Any goroutine may call it. The file counts once a Writer has been told of it.
func (c *Chain) WriteSnapshot(write func(io.Writer) error) (name string, err error) {
	name = "snapshot-" + strings.ToLower(rand.Text()[:8]) + ".rdb.zst"
	return name, disk.Replace(c.fsys, filepath.Join(c.Path, name), func(file io.Writer) error {
		encoder, err := newEncoder(file)
		if err != nil {
			return err
		}
		return cmp.Or(write(encoder), encoder.Close())
	})
}

// Expand returns the RDB file within a snapshot's file. The caller closes it.
func Expand(file io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8*blockBytes))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
