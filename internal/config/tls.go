package config

import (
	"cmp"
	"math"
	"time"
)

// TLS holds what is encrypted, and with which certificates.
type TLS struct {
	TLSPort        int
	TLSReplication bool
	TLSCluster     bool

	ClusterAnnounceTLSPort int

	TLSServer, TLSClient KeyPair
	TLSCACertFile        string
	TLSCACertDir         string
	TLSAuthClients       ClientAuth
	TLSProtocols         TLSVersions
	TLSCiphers           TLSCiphers
	TLSCipherSuites      string
	TLSSessionCaching    bool
	TLSSessionTimeout    time.Duration
	TLSReloadInterval    time.Duration

	// TLSRevision counts the assignments to these settings. Giving a file the
	// name that it has already is how users ask for it to be read again.
	TLSRevision int
}

// UsesTLS reports whether anything is encrypted, so that certificates are needed.
func (t *TLS) UsesTLS() bool { return t.TLSPort != 0 || t.TLSReplication || t.TLSCluster }

// MainPort is the port that a node of a cluster is known by: tls-port under
// tls-cluster, else port, and the other if that one is 0.
func (s *Settings) MainPort() int { return s.portFor(s.TLSCluster) }

// AnnouncedPorts returns the client ports that a node tells its cluster. Either
// may be 0. Without a plain port, cluster-announce-port can mean only the other.
func (s *Settings) AnnouncedPorts() (plain, encrypted int) {
	if s.Port == 0 {
		return 0, cmp.Or(s.ClusterAnnounceTLSPort, s.ClusterAnnouncePort, s.TLSPort)
	}
	return cmp.Or(s.ClusterAnnouncePort, s.Port), cmp.Or(s.ClusterAnnounceTLSPort, s.TLSPort)
}

// ReplicaPort is the port that a replica tells its master.
func (s *Settings) ReplicaPort() int { return s.portFor(s.TLSReplication) }

func (s *Settings) portFor(encrypted bool) int {
	if encrypted {
		return cmp.Or(s.TLSPort, s.Port)
	}
	return cmp.Or(s.Port, s.TLSPort)
}

// KeyPair names the files of a certificate and its key.
type KeyPair struct{ CertFile, KeyFile, KeyPass string }

// ClientAuth says whether a client must show a certificate.
type ClientAuth string

// The values of tls-auth-clients.
const (
	ClientAuthYes      ClientAuth = "yes"
	ClientAuthNo       ClientAuth = "no"
	ClientAuthOptional ClientAuth = "optional"
)

func tlsSettings() []setting {
	settings := []setting{
		{
			name: "tls-port", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.TLSPort }, 0, 65535),
			doc:   "The port for clients that use TLS. 0 means none.",
		},
		{
			name: "tls-replication", effect: works, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.TLSReplication }),
			doc:   "A standalone replica reaches its master over TLS.",
		},
		{
			name: "tls-cluster", effect: works, change: atStart, initial: "no",
			value: boolean(func(s *Settings) *bool { return &s.TLSCluster }),
			doc:   "The cluster bus and `MIGRATE` use TLS.",
		},
		{
			name: "cluster-announce-tls-port", effect: works, change: atStart, initial: "0",
			value: integer(func(s *Settings) *int { return &s.ClusterAnnounceTLSPort }, 0, 65535),
			doc:   "The TLS port that others are told. 0 means the real one.",
		},
		{
			name: "tls-cert-file", effect: works,
			value: text(func(s *Settings) *string { return &s.TLSServer.CertFile }, "path"),
			doc:   "The server's certificate, followed by any intermediates, in PEM.",
		},
		{
			name: "tls-key-file", effect: works,
			value: text(func(s *Settings) *string { return &s.TLSServer.KeyFile }, "path"),
			doc:   "Its private key, in PEM.",
		},
		{
			name: "tls-key-file-pass", effect: works,
			value: secretText(func(s *Settings) *string { return &s.TLSServer.KeyPass }),
			doc:   "The passphrase of that key, if it is encrypted.",
		},
		{
			name: "tls-client-cert-file", effect: works,
			value: text(func(s *Settings) *string { return &s.TLSClient.CertFile }, "path"),
			doc:   "The certificate that the server shows when it connects to another. Empty means `tls-cert-file`.",
		},
		{
			name: "tls-client-key-file", effect: works,
			value: text(func(s *Settings) *string { return &s.TLSClient.KeyFile }, "path"),
			doc:   "Its private key.",
		},
		{
			name: "tls-client-key-file-pass", effect: works,
			value: secretText(func(s *Settings) *string { return &s.TLSClient.KeyPass }),
			doc:   "The passphrase of that key, if it is encrypted.",
		},
		{
			name: "tls-ca-cert-file", effect: works,
			value: text(func(s *Settings) *string { return &s.TLSCACertFile }, "path"),
			doc:   "The authorities whose certificates are trusted, in clients and in other servers.",
		},
		{
			name: "tls-ca-cert-dir", effect: works,
			value: text(func(s *Settings) *string { return &s.TLSCACertDir }, "path"),
			doc:   "A folder of more of them.",
		},
		{
			name: "tls-auth-clients", effect: works, initial: "yes",
			value: oneOf(func(s *Settings) *ClientAuth { return &s.TLSAuthClients }, ClientAuthYes, ClientAuthNo, ClientAuthOptional),
			doc:   "Whether a client must show a certificate. With `optional`, one that is shown must be trusted.",
		},
		{
			name: "tls-protocols", effect: works,
			value: typed(func(s *Settings) *TLSVersions { return &s.TLSProtocols }, "TLSv1.2, TLSv1.3", parseTLSVersions,
				func(v TLSVersions) string { return v.text }).asList(),
			doc: "The versions of TLS to allow. Empty means both.",
		},
		{
			name: "tls-ciphers", effect: works,
			value: typed(func(s *Settings) *TLSCiphers { return &s.TLSCiphers }, "OpenSSL names", ParseTLSCiphers,
				func(c TLSCiphers) string { return c.text }),
			doc: "The [ciphers](tls.md#versions-and-ciphers) to allow in TLS 1.2.",
		},
		{
			name: "tls-ciphersuites", effect: works,
			value: checked(func(s *Settings) *string { return &s.TLSCipherSuites }, "OpenSSL names", CheckTLSCipherSuites),
			doc:   "The ciphers to allow in TLS 1.3. A list that leaves out one of the usual three is refused.",
		},
		{
			name: "tls-session-caching", effect: works, initial: "yes",
			value: boolean(func(s *Settings) *bool { return &s.TLSSessionCaching }),
			doc:   "Lets a client resume a session with a shorter handshake.",
		},
		{
			name: "tls-session-cache-timeout", effect: works, initial: "300",
			value: seconds(func(s *Settings) *time.Duration { return &s.TLSSessionTimeout }, 0, math.MaxInt32),
			doc:   "How long a session can be resumed.",
		},
		{
			name: "tls-auto-reload-interval", effect: works, initial: "0",
			value: seconds(func(s *Settings) *time.Duration { return &s.TLSReloadInterval }, 0, math.MaxInt32),
			doc:   "Reads the certificates again when they were read this long ago. 0 means never.",
		},
	}
	for i := range settings {
		parse := settings[i].value.parse
		settings[i].value.parse = func(s *Settings, text string) error {
			s.TLSRevision++
			return parse(s, text)
		}
	}
	// The server always chooses the cipher, has none that needs Diffie-Hellman
	// parameters, and keeps sessions in tickets that the clients hold.
	return append(settings, untyped(ignored, map[string]string{
		"tls-prefer-server-ciphers": "no",
		"tls-dh-params-file":        "",
		"tls-session-cache-size":    "20480",
	})...)
}
