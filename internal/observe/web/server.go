// Package web owns the HTTP port: its listeners, its limits, and who may read
// what. It knows no page: it is handed routes, each with the commands that it
// stands for. It may import engine and all below it.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"shoal/internal/config"
	"shoal/internal/wire/bind"
	"shoal/internal/wire/certs"
)

const (
	maxHeaderBytes = 64 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
	// idleTimeout outlasts Prometheus's default interval, so that it keeps its connection.
	idleTimeout = 2 * time.Minute
)

// Route is something that can be read with GET.
type Route struct {
	// Pattern is a path as http.ServeMux takes it, without a method.
	Pattern string
	// Needs are whole requests, such as "SLOWLOG GET". The reader must be a user who may run them all.
	Needs []string
	// Public routes ask for no user and no certificate.
	Public bool
	// Handler must return soon after its request's context ends.
	Handler http.Handler
}

// Options are what a Server works with.
type Options struct {
	Settings *config.Store
	Certs    *certs.Store
	Guard    Guard
	Logger   *slog.Logger
	Routes   []Route
}

// Server answers on http-port.
type Server struct {
	options   Options
	http      *http.Server
	listeners []net.Listener
	secure    bool
	open      connections
	serving   sync.WaitGroup
	cancel    context.CancelFunc
}

// Listen binds http-port, which must not be 0. Requests wait until Serve.
func Listen(options Options) (_ *Server, err error) {
	settings := options.Settings.Current()
	s := &Server{options: options, secure: settings.TLSPort != 0}
	if s.listeners, err = bind.Listen(settings.Bind, settings.HTTPPort); err != nil {
		return nil, fmt.Errorf("http-port: %w", err)
	}
	mux := http.NewServeMux()
	for _, route := range options.Routes {
		mux.Handle("GET "+route.Pattern, s.guarded(route))
	}
	var closing context.Context
	closing, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: mux, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return closing },
		ConnState:   s.open.track,
		// Anyone can cause a failed handshake, as often as they like.
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	return s, nil
}

// Serve starts to answer. The Guard must be ready.
func (s *Server) Serve() {
	urls := make([]string, len(s.listeners))
	for i, l := range s.listeners {
		urls[i] = "http://" + l.Addr().String()
		if s.secure {
			urls[i] = "https://" + l.Addr().String()
			l = tls.NewListener(l, &tls.Config{GetConfigForClient: s.handshake, MinVersion: tls.VersionTLS12})
		}
		s.serving.Go(func() {
			if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				s.options.Logger.Error("cannot accept on http-port", "address", urls[i], "error", err)
			}
		})
	}
	s.options.Logger.Info("serving HTTP", "addresses", urls)
}

// handshake leaves the demand for a certificate to each route, since a kubelet cannot show one.
func (s *Server) handshake(*tls.ClientHelloInfo) (*tls.Config, error) {
	server := s.options.Certs.Server().Clone()
	if server.ClientAuth == tls.RequireAndVerifyClientCert {
		server.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return server, nil
}

// Close closes every connection, and waits for the handlers.
func (s *Server) Close() error {
	s.cancel()
	err := s.http.Close()
	s.serving.Wait()
	for _, l := range s.listeners {
		_ = l.Close() // in case Serve was not called
	}
	s.open.ended.Wait()
	return err
}
