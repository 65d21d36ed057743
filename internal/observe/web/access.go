package web

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"shoal/internal/config"
)

// Guard knows the users.
type Guard interface {
	// Unprotected reports whether the default user has no password.
	Unprotected() bool
	// LogIn returns who made a request, by its Basic credentials or their absence, or nil.
	// An error says that it cannot tell now.
	LogIn(r *http.Request) (User, error)
}

// User is whom a request acts as.
type User interface {
	// HasPassword is false if anyone can be this user.
	HasPassword() bool
	// May reports whether the user may run a request such as "SLOWLOG GET".
	May(request string) bool
}

type userKey struct{}

// May reports whether the reader of a route may run a further request, for a
// handler that leaves out what they may not see. It is false on a public route.
func May(r *http.Request, request string) bool {
	user, ok := r.Context().Value(userKey{}).(User)
	return ok && user.May(request)
}

const (
	protectedMode = "Shoal is running in protected mode, so it answers only on the loopback interface. " +
		"Give it a password with '--requirepass'. Or, if the network is trusted, start it with '--protected-mode no'."
	foreignHost = "Without a password, Shoal answers only to an IP address, localhost and the names in http-allowed-hosts. " +
		"Add this name there, or set a password."
)

func (s *Server) guarded(route Route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		user, status, refusal := s.admit(r, route)
		if status == http.StatusOK {
			route.Handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
			return
		}
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="Shoal", charset="UTF-8"`)
		}
		http.Error(w, refusal, status)
	})
}

func (s *Server) admit(r *http.Request, route Route) (user User, status int, refusal string) {
	settings := s.options.Settings.Current()
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	switch {
	case r.ContentLength != 0:
		return nil, http.StatusRequestEntityTooLarge, "A request takes no body."
	case settings.ProtectedMode && s.options.Guard.Unprotected() && !remote.Addr().IsLoopback():
		return nil, http.StatusForbidden, protectedMode
	case route.Public:
		return nil, http.StatusOK, ""
	case s.secure && settings.TLSAuthClients == config.ClientAuthYes && len(r.TLS.VerifiedChains) == 0:
		return nil, http.StatusForbidden, "Show a client certificate, as tls-auth-clients requires."
	}
	user, err := s.options.Guard.LogIn(r)
	switch {
	case err != nil: // Asking for a password would say that the last was wrong.
		return nil, http.StatusServiceUnavailable, err.Error()
	case user == nil:
		return nil, http.StatusUnauthorized, "Give a user and its password. With requirepass, the user is 'default'."
	case !user.HasPassword() && !s.secure && !ownHost(r.Host, settings):
		return nil, http.StatusForbidden, foreignHost
	}
	for _, request := range route.Needs {
		if user.May(request) {
			continue
		}
		status = http.StatusForbidden
		if _, _, given := r.BasicAuth(); !given {
			status = http.StatusUnauthorized // so that a browser asks for another user
		}
		return nil, status, "This needs a user who may run " + request + "."
	}
	return user, http.StatusOK, ""
}

// ownHost tells the server's names from one that another site has pointed at its
// address, to read it through a visitor's browser. Over TLS the certificate does that.
func ownHost(header string, settings *config.Settings) bool {
	host := strings.TrimSuffix((&url.URL{Host: header}).Hostname(), ".")
	if _, err := netip.ParseAddr(host); err == nil || strings.EqualFold(host, "localhost") {
		return true
	}
	return slices.ContainsFunc(strings.Fields(settings.HTTPAllowedHosts), func(name string) bool {
		return name == "*" || strings.EqualFold(host, strings.TrimSuffix(name, "."))
	})
}
