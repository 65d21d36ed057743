package config

import "errors"

var errCannotHonour = errors.New("this security setting is not supported, and ignoring it would leave the server open")

// securitySettings are the protections that Shoal cannot give. Each is accepted
// at its default only.
func securitySettings() []setting {
	return untyped(refused, map[string]string{
		"aclfile":                   "",
		"rename-command":            "",
		"requirepass":               "",
		"tls-auth-clients":          "yes",
		"tls-auth-clients-user":     "off",
		"tls-auto-reload-interval":  "0",
		"tls-ca-cert-dir":           "",
		"tls-ca-cert-file":          "",
		"tls-cert-file":             "",
		"tls-ciphers":               "",
		"tls-ciphersuites":          "",
		"tls-client-cert-file":      "",
		"tls-client-key-file":       "",
		"tls-client-key-file-pass":  "",
		"tls-cluster":               "no",
		"tls-dh-params-file":        "",
		"tls-key-file":              "",
		"tls-key-file-pass":         "",
		"tls-port":                  "0",
		"tls-prefer-server-ciphers": "no",
		"tls-protocols":             "",
		"tls-replication":           "no",
		"tls-session-cache-size":    "20480",
		"tls-session-cache-timeout": "300",
		"tls-session-caching":       "yes",
		"user":                      "",
	})
}
