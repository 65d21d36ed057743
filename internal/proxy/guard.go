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

var errNoNodeForLogin = errors.New("no node of the cluster answers, so the login cannot be checked")

// LogIn implements web.Guard. Without a password it needs no node, so that
// the metrics and the page can be read while the cluster is down.
//
//nolint:nilnil // see web.Guard
func (g guard) LogIn(r *http.Request) (web.User, error) {
	name, password, given := r.BasicAuth()
	if g.proxy.watcher.Map() == nil {
		return nil, errNoNodeForLogin
	}
	if !given && !g.Unprotected() {
		return nil, nil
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
			return v, nil
		case isReply(err) || r.Context().Err() != nil:
			return nil, nil
		}
	}
	if given {
		return nil, errNoNodeForLogin
	}
	return new(visitor), nil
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
	// lost says that the node has ceased to answer.
	lost bool
}

func (v *visitor) do(args ...any) error {
	ctx, cancel := context.WithTimeout(v.ctx, guardTimeout)
	defer cancel()
	err := v.node.Do(ctx, args...).Err()
	v.lost = v.lost || err != nil && !isReply(err)
	return err
}

// HasPassword implements web.User.
func (v *visitor) HasPassword() bool { return v.named }

// May implements web.User. Without a node it allows what opens the metrics and the page.
// The page's data is asked of the nodes, which apply their own rules.
func (v *visitor) May(request string) bool {
	if v.node != nil && !v.lost && v.isAllowed(request) {
		return true
	}
	return (v.node == nil || v.lost && !v.named) && (request == "INFO" || strings.HasPrefix(request, "CLUSTER "))
}

// isAllowed asks the node. That checks a command as it queues it, so it need
// not run. For a user who may not use MULTI it does, unless it would change a setting.
func (v *visitor) isAllowed(request string) bool {
	args := remote.Args(strings.Fields(request))
	if v.do("MULTI") != nil {
		return !v.lost && !strings.HasPrefix(request, "CONFIG SET") && v.do(args...) == nil
	}
	queued := v.do(args...) == nil
	return v.do("DISCARD") == nil && queued
}
