// Package certs owns the certificates in force, and makes the TLS
// configurations of servers and clients from them. Of Shoal it may import only config.
package certs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/config"
)

// Store follows the tls-* settings. It is safe for concurrent use. Ask it for a
// configuration at each connection, so that new certificates take effect, and
// do not change what it returns. That is nil until the settings first use TLS.
type Store struct {
	logger    *slog.Logger
	summaries atomic.Pointer[Summaries]

	mu       sync.Mutex
	settings *config.Settings
	current  configs
	read     time.Time
}

type configs struct {
	server, peerServer, client *tls.Config
	summaries                  Summaries
}

// Open reads the certificates, and again at each CONFIG SET of a tls-* setting,
// which is refused if they are not usable.
func Open(settings *config.Store, logger *slog.Logger) (*Store, error) {
	s := &Store{logger: logger}
	checked, err := load(settings.Current())
	if err != nil {
		return nil, err
	}
	s.adopt(settings.Current(), checked)
	settings.Check(func(old, next *config.Settings) (err error) {
		if next.TLSRevision != old.TLSRevision {
			checked, err = load(next)
		}
		return err
	})
	settings.Watch(func(old, next *config.Settings) {
		if next.TLSRevision != old.TLSRevision && next.UsesTLS() {
			s.adopt(next, checked)
		}
	})
	return s, nil
}

// Server is for accepting clients. It asks for their certificates as tls-auth-clients says.
func (s *Store) Server() *tls.Config { return s.fresh().server }

// PeerServer is for accepting other nodes, which must always show a trusted certificate.
func (s *Store) PeerServer() *tls.Config { return s.fresh().peerServer }

// Client is for connecting to another server. As in Redis, its certificate must
// come from a trusted authority, and may bear any name.
func (s *Store) Client() *tls.Config { return s.fresh().client }

// ClientIf returns Client, or nil, which Dial takes to mean no TLS.
func (s *Store) ClientIf(encrypted bool) *tls.Config {
	if !encrypted {
		return nil
	}
	return s.Client()
}

func (s *Store) adopt(settings *config.Settings, loaded configs) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings, s.current, s.read = settings, loaded, time.Now()
	s.summaries.Store(&loaded.summaries)
}

// fresh applies tls-auto-reload-interval when the certificates are needed, which takes no timer.
func (s *Store) fresh() configs {
	s.mu.Lock()
	defer s.mu.Unlock()
	if interval := s.settings.TLSReloadInterval; interval > 0 && time.Since(s.read) >= interval {
		s.read = time.Now()
		if loaded, err := load(s.settings); err != nil {
			s.logger.Warn("cannot reload the TLS certificates; keeping the old ones", "error", err)
		} else {
			s.current = loaded
			s.summaries.Store(&loaded.summaries)
		}
	}
	return s.current
}

var clientAuth = map[config.ClientAuth]tls.ClientAuthType{
	config.ClientAuthYes:      tls.RequireAndVerifyClientCert,
	config.ClientAuthNo:       tls.NoClientCert,
	config.ClientAuthOptional: tls.VerifyClientCertIfGiven,
}

func load(s *config.Settings) (configs, error) {
	if !s.UsesTLS() {
		return configs{}, nil
	}
	path := func(name string) string {
		if name == "" {
			return ""
		}
		return s.Path(name)
	}
	own, err := readKeyPair(path(s.TLSServer.CertFile), path(s.TLSServer.KeyFile), s.TLSServer.KeyPass)
	if err != nil {
		return configs{}, fmt.Errorf("tls-cert-file and tls-key-file: %w", err)
	}
	shown := own
	if s.TLSClient != (config.KeyPair{}) {
		if shown, err = readKeyPair(path(s.TLSClient.CertFile), path(s.TLSClient.KeyFile), s.TLSClient.KeyPass); err != nil {
			return configs{}, fmt.Errorf("tls-client-cert-file and tls-client-key-file: %w", err)
		}
	}
	if s.TLSCACertFile == "" && s.TLSCACertDir == "" && (s.TLSAuthClients != config.ClientAuthNo || s.TLSCluster || s.TLSReplication) {
		return configs{}, errors.New("tls-auth-clients, tls-replication and tls-cluster need tls-ca-cert-file or tls-ca-cert-dir")
	}
	trusted, err := readAuthorities(path(s.TLSCACertFile), path(s.TLSCACertDir))
	if err != nil {
		return configs{}, fmt.Errorf("tls-ca-cert-file or tls-ca-cert-dir: %w", err)
	}

	base := &tls.Config{MinVersion: s.TLSProtocols.Min, MaxVersion: s.TLSProtocols.Max, CipherSuites: s.TLSCiphers.IDs, DynamicRecordSizingDisabled: true}
	c := configs{server: base.Clone(), client: base.Clone()}
	c.summaries = Summaries{Server: summarize(own.Leaf), Authority: summarize(trusted.all...)}
	if shown != own {
		c.summaries.Client = summarize(shown.Leaf)
	}
	show(c.client, shown)
	trustAnyName(c.client, trusted.CertPool)
	c.server.Certificates, c.server.ClientCAs = []tls.Certificate{*own}, trusted.CertPool
	c.peerServer = c.server.Clone()
	c.peerServer.ClientAuth, c.peerServer.SessionTicketsDisabled = tls.RequireAndVerifyClientCert, true
	c.server.ClientAuth, c.server.SessionTicketsDisabled = clientAuth[s.TLSAuthClients], !s.TLSSessionCaching
	expireSessions(c.server, s.TLSSessionTimeout)
	return c, nil
}

// expireSessions writes into each ticket when it stops being accepted.
func expireSessions(server *tls.Config, after time.Duration) {
	server.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		deadline, err := time.Now().Add(after).MarshalBinary()
		if err != nil {
			return nil, err
		}
		session.Extra = [][]byte{deadline}
		return server.EncryptTicket(state, session)
	}
	server.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		session, err := server.DecryptTicket(ticket, state)
		var deadline time.Time
		if session == nil || deadline.UnmarshalBinary(session.Extra[0]) != nil || time.Now().After(deadline) {
			return nil, err
		}
		return session, nil
	}
}
