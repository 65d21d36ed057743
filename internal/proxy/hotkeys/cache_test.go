package hotkeys

import (
	"strconv"
	"testing"
)

func read(key string) Read[string] {
	return Read[string]{Reader: "ada", Key: []byte(key), Request: []byte("GET " + key)}
}

func TestAReplyIsForOneReaderUntilItIsOutdated(t *testing.T) {
	for name, spoil := range map[string]func(*Cache[string], *Read[string]){
		"another reader":  func(_ *Cache[string], r *Read[string]) { r.Reader = "bob" },
		"another request": func(_ *Cache[string], r *Read[string]) { r.Request = []byte("STRLEN k") },
		"a write":         func(_ *Cache[string], r *Read[string]) { r.Stamp++ },
		"age":             func(_ *Cache[string], r *Read[string]) { r.At += MaxAge },
		"an invalidation": func(c *Cache[string], r *Read[string]) { c.Invalidate(r.Key) },
	} {
		c, r := New[string](1<<20), read("k")
		c.Put(r, []byte("v"))
		if got, _ := c.Get(r); string(got) != "v" {
			t.Fatalf("got %q", got)
		}
		spoil(c, &r)
		if got, _ := c.Get(r); got != nil {
			t.Errorf("the reply outlived %s", name)
		}
	}
}

func TestSizeIsBounded(t *testing.T) {
	const limit = 10_000
	c := New[string](limit)
	for i := range 1000 {
		if c.Put(read(strconv.Itoa(i%300)), make([]byte, i)); c.Size() > limit || c.Size() == 0 {
			t.Fatalf("the size is %d", c.Size())
		}
	}
	if c.Sweep(MaxAge); c.Size() != 0 {
		t.Errorf("%d bytes outlived their time", c.Size())
	}
}
