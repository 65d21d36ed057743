package process

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestHungLogDelaysOneLineAndKeepsABoundedQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		out, began := &output{to: w}, time.Now()
		logger := slog.New(slog.NewTextHandler(out, nil))
		for range 2000 {
			logger.Info(strings.Repeat("x", 1000))
		}
		if waited := time.Since(began); waited != logPatience {
			t.Errorf("logging waited %v", waited)
		}
		go func() { out.wait(time.Hour); _ = w.Close() }()
		log, _ := io.ReadAll(r)
		if len(log) < maxUnlogged || len(log) > maxUnlogged+4096 || !strings.Contains(string(log), "some were dropped") {
			t.Errorf("%d bytes came through, which end in %q", len(log), log[max(len(log)-200, 0):])
		}
	})
}
