package local_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"shoal/e2e/internal/proc"
)

func TestEveryNodeServesHTTPAndTheProxyAtTheAddressPrinted(t *testing.T) {
	c := prepareLocal(t, 2)
	for node, args := range [][]string{{"--detach", "--masters", "1", "--replicas", "0"}, {"add-node", "--replica"}} {
		url := fmt.Sprintf("http://127.0.0.1:%d/", c.port+node+proc.HTTPOffset)
		if out, err := c.cmd(args...).CombinedOutput(); err != nil || !strings.Contains(string(out), url) {
			t.Fatalf("%v: got %v and %q, want %s", args, err, out, url)
		}
		response, err := http.Get(url + "healthz")
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s answers %s", url, response.Status)
		}
		proxy := redis.NewClient(&redis.Options{Addr: c.addr(node + proc.ProxyOffset)})
		defer proxy.Close()
		if err := proxy.MSet(t.Context(), "a", 1, "b", 2).Err(); err != nil {
			t.Error(err)
		}
	}
}
