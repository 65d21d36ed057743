package node

import (
	"errors"
	"slices"

	"shoal/internal/observe/dashboard"
	"shoal/internal/observe/health"
	"shoal/internal/observe/metrics"
	"shoal/internal/observe/web"
	"shoal/internal/wire/remote"
)

func (a *assembly) serveHTTP() (stop func() error, err error) {
	a.health = &health.Node{Control: a.Control, Files: a.files, Replication: a.replication, Cluster: a.cluster}
	settings := a.Settings.Current()
	if settings.HTTPPort == 0 {
		return func() error { return nil }, nil
	}
	series := metrics.Node{
		Engine: a.engine, Server: a.server, Certs: a.certs, BigKeys: a.bigKeys,
		Persistence: a.files, Replication: a.replication, Cluster: a.cluster, Followers: a.followers,
	}
	collect := func(out metrics.Scrape) {
		series.Collect(out)
		a.proxy.Scrape(out)
	}
	page := dashboard.New(dashboard.Options{
		// A password that came over HTTPS goes on over TLS.
		Seeds:   func() []string { return dashboard.OwnAddresses(a.server.Addresses(), settings.TLSPort) },
		Dialer:  func() *remote.Dialer { return &remote.Dialer{TLS: a.certs.ClientIf(settings.TLSPort != 0)} },
		Cluster: a.cluster != nil,
	})
	server, err := web.Listen(web.Options{
		Settings: a.Settings, Certs: a.certs, Guard: web.ACL{Engine: a.engine}, Logger: a.logger,
		Routes: slices.Concat([]web.Route{metrics.Route(collect)}, page.Routes(), a.health.Routes(), web.Profiles(a.Settings)),
	})
	if err != nil {
		return nil, errors.Join(err, page.Close())
	}
	server.Serve()
	return func() error { return errors.Join(server.Close(), page.Close()) }, nil
}
