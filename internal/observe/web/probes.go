package web

import (
	"context"
	"io"
	"net/http"
)

// Probes returns /healthz, which says that the process answers, and /readyz,
// which says what ready does. Where one passes, it shows what trouble says, if that
// is not nil. Anyone may read both.
func Probes(ready func(context.Context) error, trouble func() string) []Route {
	probe := func(pattern string, check func(context.Context) error) Route {
		return Route{Pattern: pattern, Public: true, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := check(r.Context()); err != nil {
				http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
				return
			}
			text := "ok"
			if trouble != nil {
				if what := trouble(); what != "" {
					text = "running, but " + what
				}
			}
			_, _ = io.WriteString(w, text+"\n")
		})}
	}
	return []Route{probe("/healthz", func(context.Context) error { return nil }), probe("/readyz", ready)}
}
