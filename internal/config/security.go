package config

import "errors"

var errCannotHonour = errors.New("this security setting is not supported, and ignoring it would leave the server open")

// securitySettings are the protections that Shoal cannot give. Each is accepted
// at its default only.
func securitySettings() []setting {
	return untyped(refused, map[string]string{
		"tls-auth-clients-user": "off",
	})
}
