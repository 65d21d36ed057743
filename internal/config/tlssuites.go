package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// TLSVersions is a range of versions, as crypto/tls numbers them.
type TLSVersions struct {
	Min, Max uint16
	text     string
}

func parseTLSVersions(text string) (TLSVersions, error) {
	names := strings.Fields(strings.ToLower(text))
	if len(names) == 0 {
		return TLSVersions{tls.VersionTLS12, tls.VersionTLS13, ""}, nil
	}
	var versions []uint16
	for _, name := range names {
		switch name {
		case "tlsv1.2":
			versions = append(versions, tls.VersionTLS12)
		case "tlsv1.3":
			versions = append(versions, tls.VersionTLS13)
		default:
			return TLSVersions{}, errors.New("argument must be TLSv1.2, TLSv1.3 or both; older versions are not supported")
		}
	}
	return TLSVersions{slices.Min(versions), slices.Max(versions), text}, nil
}

// TLSCiphers is a choice among the ciphers of TLS 1.2.
type TLSCiphers struct {
	IDs  []uint16
	text string
}

// tlsCiphers are those with forward secrecy and authenticated encryption.
var tlsCiphers = map[string]uint16{
	"ECDHE-ECDSA-AES128-GCM-SHA256": tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
	"ECDHE-ECDSA-AES256-GCM-SHA384": tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
	"ECDHE-ECDSA-CHACHA20-POLY1305": tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
	"ECDHE-RSA-AES128-GCM-SHA256":   tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	"ECDHE-RSA-AES256-GCM-SHA384":   tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	"ECDHE-RSA-CHACHA20-POLY1305":   tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

// weakCiphers are OpenSSL's classes that hold none of tlsCiphers.
var weakCiphers = strings.Fields("MEDIUM LOW EXP EXPORT NULL ANULL ENULL ADH AECDH MD5 SHA1 RC2 RC4 DES 3DES IDEA SEED CAMELLIA ARIA PSK SRP DSS KRSA SSLV2 SSLV3")

// ParseTLSCiphers reads an OpenSSL cipher list. It never allows a cipher that
// OpenSSL would not: an unknown word adds nothing, and an unknown exclusion is an error.
func ParseTLSCiphers(text string) (TLSCiphers, error) {
	words := strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return strings.ContainsRune(":, ", r) })
	if len(words) == 0 {
		words = []string{"DEFAULT"}
	}
	chosen := TLSCiphers{text: text}
	for _, word := range words {
		name := strings.TrimLeft(word, "!-")
		if _, known := tlsCiphers[name]; name != word && !known && !slices.Contains(weakCiphers, name) || strings.HasPrefix(word, "@SECLEVEL") {
			return TLSCiphers{}, fmt.Errorf("%.40q is not supported; list the ciphers to allow by name", word)
		}
	}
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(wanted, func(word string) bool { return slices.Contains(words, word) })
	}
	for name, id := range tlsCiphers {
		if has(name, "DEFAULT", "HIGH", "ALL") && !has("!"+name, "-"+name) {
			chosen.IDs = append(chosen.IDs, id)
		}
	}
	if len(chosen.IDs) == 0 {
		return TLSCiphers{}, errors.New("argument names no supported cipher, such as ECDHE-RSA-AES256-GCM-SHA384")
	}
	slices.Sort(chosen.IDs)
	return chosen, nil
}

// CheckTLSCipherSuites refuses a list that forbids a cipher of TLS 1.3, which crypto/tls cannot do.
func CheckTLSCipherSuites(text string) error {
	names := strings.Split(strings.ToUpper(text), ":")
	for _, id := range []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256} {
		if name := tls.CipherSuiteName(id); text != "" && !slices.Contains(names, name) {
			return fmt.Errorf("the ciphers of TLS 1.3 cannot be restricted, and this list leaves out %s", name)
		}
	}
	return nil
}
