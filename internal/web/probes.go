package web

import (
	"context"
	"io"
	"net/http"
)

// Probes returns /healthz, which says that the process answers, and /readyz,
// which says what ready does. Anyone may read ready's error.
func Probes(ready func(context.Context) error) []Route {
	probe := func(pattern string, check func(context.Context) error) Route {
		return Route{Pattern: pattern, Public: true, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := check(r.Context()); err != nil {
				http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
				return
			}
			_, _ = io.WriteString(w, "ok\n")
		})}
	}
	return []Route{probe("/healthz", func(context.Context) error { return nil }), probe("/readyz", ready)}
}
