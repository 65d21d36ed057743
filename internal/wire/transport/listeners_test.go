package transport

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSilentHandshakesMakeWay(t *testing.T) {
	h := handshakes{turns: make(chan struct{}, 1)}
	silent, other := net.Pipe()
	defer other.Close()
	end := h.begin(silent)
	go func() {
		_, _ = io.ReadAll(silent)
		end()
	}()
	began := time.Now()
	if h.begin(other)(); time.Since(began) > handshakeTimeout-crowdedTimeout {
		t.Error("the next client waited for the whole timeout")
	}
}

func TestUnixSocketFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	first, err := listenUnix(path, 0o660, "")
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	if _, err := listenUnix(path, 0, ""); err == nil {
		t.Error("a second server took the socket of a live one")
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false) //nolint:forcetypeassert // it is one
	_ = first.Close()
	second, err := listenUnix(path, 0, "")
	if err != nil {
		t.Fatal("the socket of a dead server was not replaced:", err)
	}
	_ = second.Close()
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := listenUnix(path, 0, ""); err == nil {
		t.Error("a file was replaced")
	}
}
