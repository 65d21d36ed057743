// Package certstest makes certificates for tests and benchmarks.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// T is the part of testing.TB that is needed.
type T interface {
	TempDir() string
	Fatal(args ...any)
}

// Authority signs certificates.
type Authority struct {
	// File holds its certificate.
	File string

	t    T
	self *Identity
}

// Identity is a certificate for the loopback addresses, good for a server and for a client.
type Identity struct {
	CertFile, KeyFile, CAFile string

	pair    tls.Certificate
	trusted *x509.CertPool
}

// New makes an authority that no other trusts.
func New(t T) *Authority {
	a := &Authority{t: t}
	a.self = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.File = a.self.CertFile
	return a
}

// Issue makes an identity with a common name.
func (a *Authority) Issue(name string) *Identity {
	return a.IssueUntil(name, time.Now().Add(24*time.Hour))
}

// IssueUntil makes an identity that expires at a given time.
func (a *Authority) IssueUntil(name string, expiry time.Time) *Identity {
	id := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: expiry, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	})
	id.CAFile, id.trusted = a.File, x509.NewCertPool()
	id.trusted.AddCert(a.self.pair.Leaf)
	return id
}

func (a *Authority) sign(template *x509.Certificate) *Identity {
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	parent := tls.Certificate{Leaf: template, PrivateKey: key}
	if a.self != nil {
		parent = a.self.pair
	}
	certBytes, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	a.check(err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	dir := a.t.TempDir()
	id := &Identity{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	a.check(os.WriteFile(id.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certBytes}), 0o600))
	a.check(os.WriteFile(id.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600))
	id.pair, err = tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	a.check(err)
	return id
}

func (a *Authority) check(err error) {
	if err != nil {
		a.t.Fatal(err)
	}
}

// ServerFlags gives the identity to a server: Shoal, Valkey or Redis.
func (id *Identity) ServerFlags() []string {
	return []string{"--tls-cert-file", id.CertFile, "--tls-key-file", id.KeyFile, "--tls-ca-cert-file", id.CAFile}
}

// ClientFlags gives the identity to shoal cluster, valkey-cli or valkey-benchmark.
func (id *Identity) ClientFlags() []string {
	return []string{"--tls", "--cert", id.CertFile, "--key", id.KeyFile, "--cacert", id.CAFile}
}

// Client returns a new configuration that shows the identity and trusts its authority.
func (id *Identity) Client() *tls.Config {
	return &tls.Config{
		RootCAs: id.trusted, ServerName: "localhost",
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.pair, nil },
	}
}
