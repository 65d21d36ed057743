package node

import (
	"slices"

	"shoal/internal/observe/web"
)

// wireHTTP runs after whatever adds routes.
func (a *assembly) wireHTTP() error {
	if a.Settings.Current().HTTPPort == 0 {
		return nil
	}
	server, err := web.Listen(web.Options{
		Settings: a.Settings, Certs: a.certs, Guard: web.ACL{Engine: a.engine}, Logger: a.logger,
		Routes: slices.Concat(a.routes, web.Profiles(a.Settings)),
	})
	if err != nil {
		return err
	}
	// Probes are answered while the files load, and while the shard is handed over.
	a.starts = slices.Insert(a.starts, 0, server.Serve)
	a.stops = append(a.stops, server.Close)
	return nil
}
