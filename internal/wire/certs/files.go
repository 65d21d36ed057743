package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/youmark/pkcs8"
)

// maxFileBytes is many times a system's whole bundle of authorities.
const maxFileBytes = 16 << 20

func readPEM(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFileBytes>>20)
	}
	text, err := os.ReadFile(path)
	// Files that were joined may each have brought a byte order mark.
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), err
}

func readKeyPair(certFile, keyFile, passphrase string) (*tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("both must be given")
	}
	chain, err := readPEM(certFile)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(keyFile)
	if err != nil {
		return nil, err
	}
	if key, err = decrypt(key, passphrase); err != nil {
		return nil, fmt.Errorf("%s is encrypted, and either its passphrase is missing or wrong, or it is damaged: %w", keyFile, err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	if now, leaf := time.Now(), pair.Leaf; now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return nil, fmt.Errorf("%s is valid only from %s to %s", certFile, leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
	}
	return &pair, nil
}

// decrypt opens a key in either of OpenSSL's encrypted forms, and returns any other as it is.
func decrypt(text []byte, passphrase string) ([]byte, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "ENCRYPTED PRIVATE KEY":
			plain, err := decryptPKCS8(block.Bytes, passphrase)
			return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}), err
		case strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
			plain, err := x509.DecryptPEMBlock(block, []byte(passphrase)) //nolint:staticcheck // users have such keys
			return pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: plain}), err
		}
	}
	return text, nil
}

var errPKCS8 = errors.New("PKCS #8 cannot be read (it takes PBES2, with SHA-1, SHA-256 or scrypt)")

func decryptPKCS8(encrypted []byte, passphrase string) (plain []byte, err error) {
	// The library hands the file's lengths and parameters to the ciphers unchecked.
	defer func() {
		if recover() != nil {
			plain, err = nil, errPKCS8
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(encrypted, []byte(passphrase))
	if err != nil {
		return nil, errPKCS8
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

// readAuthorities never returns a nil pool, which would mean the system's.
func readAuthorities(file, dir string) (*authorities, error) {
	pool := &authorities{CertPool: x509.NewCertPool()}
	if file != "" {
		text, err := readPEM(file)
		if err != nil {
			return nil, err
		}
		if !pool.add(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", file)
		}
	}
	if dir == "" {
		return pool, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	found := false
	for _, entry := range entries {
		// Such a folder holds other things too.
		if text, err := readPEM(filepath.Join(dir, entry.Name())); err == nil && pool.add(text) {
			found = true
		}
	}
	if !found {
		return nil, fmt.Errorf("%s holds no certificate in PEM", dir)
	}
	return pool, nil
}

// authorities are a pool, and the certificates in it, which it does not tell.
type authorities struct {
	*x509.CertPool
	all []*x509.Certificate
}

// add takes the certificates among some blocks of PEM, and reports whether there was one.
func (a *authorities) add(text []byte) (found bool) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" && len(block.Headers) == 0 {
			a.AddCert(certificate)
			a.all, found = append(a.all, certificate), true
		}
	}
	return found
}
