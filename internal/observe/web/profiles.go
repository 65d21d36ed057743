package web

import (
	"net/http"
	"net/http/pprof" //nolint:gosec // it registers with the default mux, which is not served
	"strconv"

	"shoal/internal/config"
)

const maxProfileSeconds = 300

// Profiles returns the runtime's profiles, which answer while http-pprof is on.
// They leave out the command line, which may hold a password.
func Profiles(settings *config.Store) []Route {
	route := func(name string, serve http.HandlerFunc) Route {
		return Route{Pattern: "/debug/pprof/" + name, Needs: []string{"CONFIG SET http-pprof yes"}, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64); {
			case !settings.Current().HTTPPprof:
				http.Error(w, "Profiles are off. Turn them on with CONFIG SET http-pprof yes.", http.StatusNotFound)
			case !(seconds <= maxProfileSeconds):
				http.Error(w, "A profile lasts at most "+strconv.Itoa(maxProfileSeconds)+" seconds.", http.StatusBadRequest)
			default:
				serve(w, r)
			}
		})}
	}
	return []Route{route("", pprof.Index), route("profile", pprof.Profile), route("trace", pprof.Trace)}
}
