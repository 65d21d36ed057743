package dashboard

import (
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"shoal/internal/wire/remote"
)

// seedless returns a Dashboard that counts its gatherings, each of which fails at once.
func seedless(t *testing.T) (*Dashboard, *atomic.Int32) {
	var gatherings atomic.Int32
	d := New(Options{
		Seeds:  func() []string { gatherings.Add(1); return nil },
		Dialer: func() *remote.Dialer { return new(remote.Dialer) },
	})
	t.Cleanup(func() { _ = d.Close() })
	return d, &gatherings
}

func TestNothingIsGatheredOrKeptWithoutAPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, gatherings := seedless(t)
		for range 30 {
			_, _ = d.read(t.Context(), credentials{}, nil)
			time.Sleep(interval / 10)
		}
		time.Sleep(time.Hour)
		d.mu.Lock()
		defer d.mu.Unlock()
		if gatherings.Load() != 3 || len(d.feeds) != 0 {
			t.Errorf("%d gatherings for 3 s of watching, and %d feeds left", gatherings.Load(), len(d.feeds))
		}
	})
}

func TestUsersShareNothingAndAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, gatherings := seedless(t)
		for i := range maxFeeds + 1 {
			if _, err := d.read(t.Context(), credentials{user: strconv.Itoa(i)}, nil); errors.Is(err, errCrowded) != (i == maxFeeds) {
				t.Errorf("user %d: %v", i, err)
			}
		}
		time.Sleep(2 * linger)
		if _, err := d.read(t.Context(), credentials{user: "late"}, nil); errors.Is(err, errCrowded) || gatherings.Load() != maxFeeds+1 {
			t.Errorf("once the others had left: %v, after %d gatherings", err, gatherings.Load())
		}
	})
}

func TestAssetsMakeNoMarkupAndLoadNothingFromElsewhere(t *testing.T) {
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser|eval\(|https?://[^"]*`)
	names, err := fs.Glob(assets, "assets/*")
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	for _, name := range names {
		text, _ := assets.ReadFile(name)
		for _, found := range forbidden.FindAllString(string(text), -1) {
			if found != "http://www.w3.org/2000/svg" {
				t.Errorf("%s has %s", name, found)
			}
		}
	}
}
