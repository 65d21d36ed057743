package feed

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"shoal/internal/wire/remote"
)

// answerState answers FEED with a text and any other command with an error. No argument may start with "*".
func answerState(conn net.Conn, state string) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if !strings.HasPrefix(lines.Text(), "*") || !lines.Scan() || !lines.Scan() {
			continue
		}
		reply := "-ERR unknown command\r\n"
		if strings.EqualFold(lines.Text(), "FEED") {
			reply = fmt.Sprintf("$%d\r\n%s\r\n", len(state), state)
		}
		_, _ = conn.Write([]byte(reply)) // The next read sees a failure.
	}
}

func TestALaterProtocolIsRefused(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { answerState(conn, `{"protocol":2,"shards":"in a new form"}`) })
		}
	})
	dialer := new(remote.Dialer)
	defer dialer.Close()
	_, err = Open(t.Context(), Options{Dialer: dialer, Address: listener.Addr().String(), Name: "test", Say: t.Logf})
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}
