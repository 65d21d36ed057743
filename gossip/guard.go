package gossip

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"
)

const (
	// tlsByte opens a TLS handshake.
	tlsByte = 22
	// The binding is a value that only the two ends of one TLS session share (RFC 9266).
	bindingLabel = "EXPORTER-Channel-Binding"
	bindingSize  = 32
)

// Certificates configures mutual TLS. It is asked at each connection.
type Certificates interface {
	// PeerServer must demand a trusted certificate of the dialler.
	PeerServer() *tls.Config
	// Client must show a certificate, and verify the listener's.
	Client() *tls.Config
}

var (
	errUntrusted   = errors.New("not authenticated")
	errOtherSecret = fmt.Errorf("%w: the two nodes have no cluster-secret in common", errUntrusted)
	errUnsealed    = fmt.Errorf("%w: one of the two nodes has cluster-secret or tls-cluster, and the other has neither", errUntrusted)
)

// guard decides who may use the bus. It seals a connection with TLS, within
// which both sides prove a secret. Nothing else is read or sent before that.
type guard struct {
	keyring
	certificates Certificates // nil without mutual TLS
}

// seals reports whether the node's own traffic must be sealed.
func (g *guard) seals() bool {
	ss := g.secrets()
	return g.certificates != nil || len(ss) > 1 || ss.find("") == nil
}

// opening returns the empty secret if the node takes unsealed traffic, or nil.
func (g *guard) opening() *secret {
	if g.certificates != nil {
		return nil
	}
	return g.secrets().find("")
}

// dial returns the stream to use on a connection that this node has made.
func (g *guard) dial(socket net.Conn) (*stream, error) {
	if open := g.opening(); open != nil && !g.seals() {
		return newStream(socket, socket).restOn(open), nil
	}
	// Without certificates, the proofs alone tell who is at the other end of the session.
	config := &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true} //nolint:gosec // as said
	if g.certificates != nil {
		config = g.certificates.Client()
	}
	session, ss := tls.Client(socket, config), g.secrets()
	binding, err := bind(session)
	if err != nil {
		return nil, err
	}
	// A listener that refuses the certificate may close before this write, and its reason is still there to read.
	unsent := writeProofs(session, ss.prove(diallerRole, binding))
	proofs, err := readProofs(session)
	if err != nil {
		return nil, blameTLS(err)
	}
	if unsent != nil {
		return nil, unsent
	}
	shared := ss.provenBy(proofs, listenerRole, binding)
	if shared == nil {
		return nil, errOtherSecret
	}
	return newStream(session, socket).restOn(shared), nil
}

// accept returns the stream to use on a connection that another has made.
func (g *guard) accept(socket net.Conn) (*stream, error) {
	s := newStream(socket, socket)
	first, err := s.in.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] == tlsByte {
		return g.acceptSealed(s)
	}
	if open := g.opening(); open != nil {
		return s.restOn(open), nil
	}
	if first[0] == linkByte {
		// The answer tells a node what it lacks, and nothing of this one.
		_ = writeGreeting(s, welcome{Refusal: errUnsealed.Error(), Sealed: true})
	}
	return nil, errUnsealed
}

func (g *guard) acceptSealed(outer *stream) (*stream, error) {
	config, err := g.listenerConfig()
	if err != nil {
		return nil, err
	}
	session := tls.Server(outer, config)
	binding, err := bind(session)
	if err != nil {
		return nil, err
	}
	proofs, err := readProofs(session)
	if err != nil {
		return nil, blameTLS(err)
	}
	// The dialler goes first, so that a stranger gets nothing to try guesses on.
	shared := g.secrets().provenBy(proofs, diallerRole, binding)
	if shared == nil {
		_ = writeProofs(session, nil)
		return nil, errOtherSecret
	}
	if err := writeProofs(session, []proof{shared.prove(listenerRole, binding)}); err != nil {
		return nil, err
	}
	return newStream(session, outer.socket).restOn(shared), nil
}

func (g *guard) listenerConfig() (*tls.Config, error) {
	if g.certificates != nil {
		return g.certificates.PeerServer(), nil
	}
	return anonymousListener()
}

// anonymousListener has a certificate that says nothing, because TLS needs one.
var anonymousListener = sync.OnceValues(func() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	blank := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
	}, err
})

// bind shakes hands and returns the session's binding.
func bind(session *tls.Conn) ([]byte, error) {
	if err := session.Handshake(); err != nil {
		return nil, blameTLS(err)
	}
	state := session.ConnectionState()
	return state.ExportKeyingMaterial(bindingLabel, nil, bindingSize)
}

// blameTLS tells a failed handshake from a failed connection.
func blameTLS(err error) error {
	if state := stateAfter(err); state == linkReset || state == linkTimedOut {
		return err
	}
	return fmt.Errorf("%w: check tls-cluster and the certificates of both nodes: %w", errUntrusted, err)
}
