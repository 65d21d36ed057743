// Package dashboard serves the page that shows a whole cluster, and the data that
// the page polls. It reads the nodes as a client does, with the viewer's own
// credentials, so it runs in a node and in a proxy alike. It may import web and status.
package dashboard

import (
	"context"
	"embed"
	"net/http"
	"strconv"
	"sync"
	"time"

	"shoal/internal/observe/status"
	"shoal/internal/observe/web"
	"shoal/internal/wire/remote"
)

//go:embed assets
var assets embed.FS

// policy lets the page load its own files and data, and makes the browser refuse
// any string that a script hands it as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Options say how to reach the nodes.
type Options struct {
	// Seeds returns client addresses, of which one must answer.
	Seeds func() []string
	// Dialer returns a new dialer. The viewer's credentials replace any that it has.
	Dialer func() *remote.Dialer
	// Cluster says that the seeds are in cluster mode.
	Cluster bool
}

// Dashboard holds the connections and the latest data of those who watch.
type Dashboard struct {
	options  Options
	observer status.Observer
	closing  context.Context //nolint:containedctx // a gathering outlives the request that began it
	cancel   context.CancelFunc
	working  sync.WaitGroup

	mu    sync.Mutex
	feeds map[credentials]*feed
}

// New returns a Dashboard, which does nothing until a page is open.
func New(options Options) *Dashboard {
	d := &Dashboard{
		options: options, feeds: map[credentials]*feed{},
		observer: status.Observer{Timeout: status.DefaultTimeout, Standalone: !options.Cluster, ForOthers: true},
	}
	d.closing, d.cancel = context.WithCancel(context.Background())
	return d
}

// Close hangs up on the nodes. No request may be under way.
func (d *Dashboard) Close() error {
	d.cancel()
	d.working.Wait()
	return nil
}

// Routes returns the page, its files and its data.
func (d *Dashboard) Routes() []web.Route {
	route := func(pattern string, serve http.HandlerFunc) web.Route {
		return web.Route{Pattern: pattern, Needs: d.observer.Needs(), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("Referrer-Policy", "no-referrer")
			serve(w, r)
		})}
	}
	return []web.Route{
		route("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/page.html") }),
		route("/assets/{name}", http.FileServerFS(assets).ServeHTTP),
		route("/status.json", d.serveStatus),
	}
}

func (d *Dashboard) serveStatus(w http.ResponseWriter, r *http.Request) {
	reading, err := d.read(r.Context(), credentialsOf(r), func(request string) bool { return web.May(r, request) })
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Shoal-Next-Ms", strconv.FormatInt(max(0, time.Until(reading.expires).Milliseconds()+1), 10))
	_, _ = w.Write(reading.json) // The page asks again.
}
