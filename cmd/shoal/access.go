package main

import (
	"cmp"
	"crypto/tls"
	"os"

	"github.com/spf13/cobra"

	"shoal/internal/wire/certs"
	"shoal/internal/wire/remote"
)

// accessFlags adds the flags that say how to reach the nodes. apply gives them to the dialer.
func accessFlags(cmd *cobra.Command, dialer *remote.Dialer) (apply func() error) {
	cmd.PersistentFlags().StringVar(&dialer.User, "user", "", "the ACL user to log in as; the password comes from SHOALCLI_AUTH or REDISCLI_AUTH")
	encryption := tlsFlags(cmd, "")
	return func() (err error) {
		dialer.Password = cmp.Or(os.Getenv("SHOALCLI_AUTH"), os.Getenv("REDISCLI_AUTH"))
		dialer.TLS, err = encryption.config()
		return err
	}
}

// tlsChoice is what redis-cli's options for TLS say.
type tlsChoice struct {
	on      bool
	options certs.ClientOptions
}

func tlsFlags(cmd *cobra.Command, prefix string) *tlsChoice {
	c, flags := new(tlsChoice), cmd.PersistentFlags()
	flags.BoolVar(&c.on, prefix+"tls", false, "connect over TLS; each other TLS option implies it")
	flags.StringVar(&c.options.CACert, prefix+"cacert", "", "a `file` of authorities to trust, in place of the system's")
	flags.StringVar(&c.options.CACertDir, prefix+"cacertdir", "", "a `folder` of authorities to trust")
	flags.StringVar(&c.options.Cert, prefix+"cert", "", "the `file` of a client certificate")
	flags.StringVar(&c.options.Key, prefix+"key", "", "the `file` of its private key")
	flags.StringVar(&c.options.SNI, prefix+"sni", "", "the server `name` to ask for")
	flags.BoolVar(&c.options.Insecure, prefix+"insecure", false, "accept any certificate from the server")
	flags.StringVar(&c.options.Ciphers, prefix+"tls-ciphers", "", "the `list` of ciphers to allow in TLS 1.2")
	flags.StringVar(&c.options.CipherSuites, prefix+"tls-ciphersuites", "", "the `list` of ciphers to allow in TLS 1.3")
	return c
}

// config returns nil for a plain connection.
func (c *tlsChoice) config() (*tls.Config, error) {
	if *c == (tlsChoice{}) {
		return nil, nil //nolint:nilnil // see above
	}
	return c.options.Config()
}
