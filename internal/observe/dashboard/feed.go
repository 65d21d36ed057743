package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"shoal/internal/observe/activity"
	"shoal/internal/wire/remote"
)

const (
	// Gatherings are an interval apart, or more in a large cluster, where each costs more.
	interval        = time.Second
	intervalPerNode = 10 * time.Millisecond
	// maxFeeds is how many users can watch at once, each with any number of pages.
	maxFeeds = 16
	// linger is how long a feed keeps its connections after its last gathering.
	linger = 10 * time.Second
	// dialerLife bounds how long a feed holds on to an old certificate, or to a node that has left.
	dialerLife = 10 * time.Minute
	// maxSeeds is how many seeds one gathering tries.
	maxSeeds = 3
)

var errCrowded = fmt.Errorf("%d other users are watching, which is the limit", maxFeeds)

type credentials struct{ user, password string }

func credentialsOf(r *http.Request) credentials {
	user, password, _ := r.BasicAuth()
	if user != "" && password == "" {
		// With none, the client would not log in, and would act as the default user.
		password = "nopass"
	}
	return credentials{user, password}
}

// reading is the outcome of one gathering.
type reading struct {
	json    []byte
	err     error
	expires time.Time
}

// question is a page's request for data.
type question struct {
	may    func(request string) bool
	answer chan<- reading
}

// feed serves the pages of one user, on one goroutine.
type feed struct {
	questions chan question
	ended     chan struct{}

	dialer  *remote.Dialer
	renewed time.Time
	// seed counts the seeds that have failed, so that the one that works stays first.
	seed int
}

// read returns a user's latest reading, or waits for a new one if that has expired.
func (d *Dashboard) read(ctx context.Context, who credentials, may func(string) bool) (reading, error) {
	answer := make(chan reading, 1)
	for {
		f, err := d.feedOf(who)
		if err != nil {
			return reading{}, err
		}
		select {
		case <-ctx.Done():
			return reading{}, ctx.Err()
		case <-f.ended:
			continue
		case f.questions <- question{may, answer}:
		}
		select {
		case <-ctx.Done():
			return reading{}, ctx.Err()
		case r := <-answer:
			return r, r.err
		}
	}
}

func (d *Dashboard) feedOf(who credentials) (*feed, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closing.Err() != nil:
		return nil, errors.New("the server is stopping")
	case d.feeds[who] != nil:
		return d.feeds[who], nil
	case len(d.feeds) >= maxFeeds:
		return nil, errCrowded
	}
	f := &feed{questions: make(chan question), ended: make(chan struct{}), dialer: new(remote.Dialer)}
	d.feeds[who] = f
	d.working.Go(func() {
		d.serve(f, who)
		d.mu.Lock()
		delete(d.feeds, who)
		d.mu.Unlock()
		close(f.ended)
		f.dialer.Close()
	})
	return f, nil
}

// serve answers questions until none comes for a while.
func (d *Dashboard) serve(f *feed, who credentials) {
	latest := reading{expires: time.Now()}
	for {
		select {
		case <-d.closing.Done():
			return
		case <-time.After(time.Until(latest.expires) + linger):
			return
		case q := <-f.questions:
			if !time.Now().Before(latest.expires) {
				latest = d.gather(f, who, q.may)
			}
			q.answer <- latest
		}
	}
}

func (d *Dashboard) gather(f *feed, who credentials, may func(string) bool) (r reading) {
	began := time.Now()
	if began.Sub(f.renewed) > dialerLife {
		f.dialer.Close()
		f.dialer, f.renewed = d.options.Dialer(), began
		f.dialer.User, f.dialer.Password, f.dialer.Name = who.user, who.password, activity.WatcherName
	}
	observer, seeds, pause := d.observer, d.options.Seeds(), interval
	observer.Dial, observer.May = f.dialer.Client, may
	r.err = errors.New("no node is known that has a TCP port")
	for range min(len(seeds), maxSeeds) {
		seen, err := observer.Observe(d.closing, seeds[f.seed%len(seeds)])
		if r.err = err; err == nil {
			r.json, r.err = json.Marshal(seen)
			pause = max(interval, time.Duration(len(seen.Activity))*intervalPerNode)
			break
		}
		f.seed++
	}
	// After a long one the nodes get a rest, and the pages that waited find it fresh.
	took := time.Since(began)
	r.expires = time.Now().Add(max(pause-took, took/2))
	return r
}
