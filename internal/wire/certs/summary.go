package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"
)

// Summary identifies a certificate. It is zero for none.
type Summary struct {
	// Serial is in hex.
	Serial  string
	Expires time.Time
}

// Summaries describe the certificates in force.
type Summaries struct {
	// Client is zero unless that has its own files. Authority is the one that expires first.
	Server, Client, Authority Summary
}

// Summaries does not wait for a file.
func (s *Store) Summaries() Summaries { return *s.summaries.Load() }

// summarize describes the certificate that expires first.
func summarize(certificates ...*x509.Certificate) Summary {
	if len(certificates) == 0 {
		return Summary{}
	}
	first := slices.MinFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return Summary{fmt.Sprintf("%X", first.SerialNumber.Bytes()), first.NotAfter}
}
