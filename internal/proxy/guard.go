package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/engine/acl"
	"shoal/internal/observe/web"
	"shoal/internal/wire/remote"
)

// guardTimeout is how long one node has to check a visitor's login.
const guardTimeout = 500 * time.Millisecond

// guard leaves the users of the HTTP port to the nodes, since the proxy has none.
type guard struct{ proxy *Proxy }

// Unprotected implements web.Guard. Until a node has answered, only the probes can be read.
func (g guard) Unprotected() bool { return g.proxy.watcher.Map() != nil && !g.proxy.watcher.Locked() }

// LogIn implements web.Guard. Without a password it needs no node, so that
// the metrics can be read while the cluster is down.
func (g guard) LogIn(r *http.Request) web.User {
	name, password, given := r.BasicAuth()
	if !given && !g.Unprotected() {
		return nil
	}
	dialer := g.proxy.anonymousDialer()
	context.AfterFunc(r.Context(), dialer.Close)
	greeting := []any{"HELLO", "2"}
	if given {
		greeting = []any{"AUTH", cmp.Or(name, acl.DefaultName), password}
	}
	for _, address := range g.proxy.nodes() {
		v := &visitor{ctx: r.Context(), node: dialer.Client(address).Conn(), named: given && !g.Unprotected()}
		switch err := v.do(greeting...); {
		case err == nil:
			return v
		case isReply(err) || r.Context().Err() != nil:
			return nil
		}
	}
	if given {
		return nil
	}
	return new(visitor)
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// visitor is logged in at a node, for as long as its request lasts.
type visitor struct {
	ctx context.Context //nolint:containedctx // web.User's methods take none
	// node is nil if none answered and none wants a password.
	node  *redis.Conn
	named bool
}

func (v *visitor) do(args ...any) error {
	ctx, cancel := context.WithTimeout(v.ctx, guardTimeout)
	defer cancel()
	return v.node.Do(ctx, args...).Err()
}

// HasPassword implements web.User.
func (v *visitor) HasPassword() bool { return v.named }

// May implements web.User. A node checks a command as it queues it, so that need
// not run. For a user who may not use MULTI it does, unless it would change a setting.
func (v *visitor) May(request string) bool {
	if v.node == nil {
		return request == "INFO"
	}
	args := remote.Args(strings.Fields(request))
	if v.do("MULTI") != nil {
		return !strings.HasPrefix(request, "CONFIG SET") && v.do(args...) == nil
	}
	queued := v.do(args...) == nil
	return v.do("DISCARD") == nil && queued
}
