package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

const greetingTimeout = 3 * time.Second

// Bracketed gives an IPv6 host the brackets that it lacks in CLUSTER NODES and in MOVED,
// as in ::1:7002. It returns anything else as it is.
func Bracketed(address string) string {
	colon := strings.LastIndexByte(address, ':')
	if host, err := netip.ParseAddr(address[:max(colon, 0)]); err == nil && host.Is6() {
		return net.JoinHostPort(host.String(), address[colon+1:])
	}
	return address
}

// CheckAddress refuses what is not HOST:PORT.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(Bracketed(address))
	if err != nil || host == "" || strings.ContainsAny(host, "/@ ") {
		return fmt.Errorf("%q is not an address: write HOST:PORT, such as 127.0.0.1:30001", address)
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return fmt.Errorf("%q is not an address: the port must be a number from 1 to 65535", address)
	}
	return nil
}

// Server checks an address that the user gave, and returns the client of the
// server there, whether Shoal, Redis or Valkey, with its INFO. An error is one
// sentence for the user.
func (d *Dialer) Server(ctx context.Context, address string) (*redis.Client, Info, error) {
	if err := CheckAddress(address); err != nil {
		return nil, "", err
	}
	brief, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	client := d.Client(address)
	info, err := client.Info(brief).Result()
	if ctx.Err() != nil {
		return nil, "", context.Cause(ctx)
	}
	if redis.IsAuthError(err) {
		return nil, "", fmt.Errorf("%s refused the login (%w): check the user and the password", address, err)
	}
	if d.TLS != nil && errors.Is(err, context.DeadlineExceeded) {
		return nil, "", fmt.Errorf("%s does not answer over TLS: check that it is a node's tls-port, and that the node is not frozen", address)
	}
	if err != nil {
		return nil, "", Explain(address, err)
	}
	return client, Info(info), nil
}

// Node is Server for an address that must be a node in cluster mode.
func (d *Dialer) Node(ctx context.Context, address string) (*redis.Client, error) {
	client, info, err := d.Server(ctx, address)
	if err == nil && info.Field("cluster_enabled") != "1" && info.Field("shoal_sentinel_name") == "" {
		return nil, fmt.Errorf("%s is not in cluster mode: start it with --cluster-enabled yes", address)
	}
	return client, err
}

// Explain puts the failure of a request to a server into one sentence.
func Explain(address string, err error) error {
	var (
		lookup  *net.DNSError
		network *net.OpError
		reply   redis.Error
	)
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("nothing listens at %s: check the address, and that the node is running", address)
	case errors.As(err, &lookup):
		return fmt.Errorf("the host name in %s cannot be resolved", address)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s does not answer: check that it is a node's client port, and that the node is not frozen", address)
	case errors.As(err, &reply):
		return fmt.Errorf("%s answered: %w", address, err)
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("%s closed the connection: check that it is a node's client port, and whether it needs TLS or a client certificate", address)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("the certificate of %s comes from an unknown authority: name the authority with --cacert", address)
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.As(err, new(x509.CertificateInvalidError)):
		return fmt.Errorf("the certificate of %s is not accepted: %w", address, err)
	case errors.As(err, &network):
		return fmt.Errorf("%s cannot be reached: %w", address, network.Err)
	}
	return fmt.Errorf("%s does not answer as a Redis server does (%w)", address, err)
}
