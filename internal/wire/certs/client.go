package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"

	"shoal/internal/config"
)

// ClientOptions are redis-cli's options for TLS.
type ClientOptions struct {
	CACert, CACertDir     string
	Cert, Key             string
	SNI                   string
	Ciphers, CipherSuites string
	Insecure              bool
}

// Config reads the files. A certificate from the system's authorities must bear
// the server's name, since anyone can get one; one from CACert or CACertDir need not.
func (o ClientOptions) Config() (*tls.Config, error) {
	ciphers, err := config.ParseTLSCiphers(o.Ciphers)
	if err == nil {
		err = config.CheckTLSCipherSuites(o.CipherSuites)
	}
	if err != nil {
		return nil, fmt.Errorf("the ciphers: %w", err)
	}
	client := &tls.Config{ServerName: o.SNI, CipherSuites: ciphers.IDs, InsecureSkipVerify: o.Insecure} //nolint:gosec // the user asked for it
	if o.Cert != "" || o.Key != "" {
		own, err := readKeyPair(o.Cert, o.Key, "")
		if err != nil {
			return nil, fmt.Errorf("the client certificate and its key: %w", err)
		}
		show(client, own)
	}
	if !o.Insecure && (o.CACert != "" || o.CACertDir != "") {
		trusted, err := readAuthorities(o.CACert, o.CACertDir)
		if err != nil {
			return nil, fmt.Errorf("the trusted authorities: %w", err)
		}
		trustAnyName(client, trusted.CertPool)
	}
	return client, nil
}

// Dial connects over TCP, with TLS unless client is nil. The dialer's timeout covers the handshake.
func Dial(ctx context.Context, dialer *net.Dialer, address string, client *tls.Config) (net.Conn, error) {
	if client == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := (&tls.Dialer{NetDialer: dialer, Config: client}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return Conn{conn.(*tls.Conn)}, nil //nolint:forcetypeassert // so its documentation says
}

// Conn is a TLS connection whose Close never waits, like a plain one's.
type Conn struct{ *tls.Conn }

// Close leaves out the last alert, which a peer that does not read would hold up.
func (c Conn) Close() error { return c.NetConn().Close() }

// show sends the certificate even to a server that lists other authorities, so
// that the refusal names the true cause.
func show(client *tls.Config, own *tls.Certificate) {
	client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
}

// trustAnyName checks a server's chain and not its name: nodes reach each other
// by addresses, which their certificates seldom hold.
func trustAnyName(client *tls.Config, trusted *x509.CertPool) {
	client.InsecureSkipVerify = true
	client.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: trusted, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
