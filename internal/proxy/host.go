package proxy

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/netip"

	"shoal/internal/base/memory"
	"shoal/internal/proxy/routes"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/transport"
)

// Host is what a node lends to the proxy on its proxy-port.
type Host struct {
	// Acceptor is the proxy's to close.
	Acceptor *transport.Acceptor
	Memory   *memory.Governor
	Certs    *certs.Store
	// Encrypted means that the nodes are reached over TLS.
	Encrypted bool
	Source    routes.Host
	Server    Server
	Peers     Peers
}

// Server is the node's own port, whose limits the proxy's clients come under.
type Server interface {
	Budget() *eventloop.Budget
	// RefuseProxied is as transport.Host's Refuse.
	RefuseProxied(remote netip.Addr) string
	CountProxied(change int32)
}

// Peers are the proxies of the other nodes.
type Peers interface {
	AskProxies(ctx context.Context, question json.RawMessage) []json.RawMessage
	AnswerProxies(answer func(question json.RawMessage) json.RawMessage)
}

// Within starts a proxy in a node's process. It has no user of its own, so options has neither
// Seeds nor a Dialer. The methods that a node calls do nothing on a nil Proxy.
func Within(host Host, options Options) (*Proxy, error) {
	p := newProxy(context.Background(), options)
	p.host, p.acceptor, p.memory, p.certs, p.budget = &host, host.Acceptor, host.Memory, host.Certs, host.Server.Budget()
	if err := p.start(host.Source); err != nil {
		p.Close()
		return nil, err
	}
	host.Peers.AnswerProxies(p.answerPeer)
	return p, nil
}

// Accept lets clients in.
func (p *Proxy) Accept() {
	if p != nil {
		p.acceptor.Accept(p)
		p.options.Logger.Info("showing the cluster as one server", "addresses", p.acceptor.Endpoints(), "loops", len(p.loops))
	}
}

// Loops returns the number of event loops.
func (p *Proxy) Loops() int {
	if p == nil {
		return 0
	}
	return len(p.loops)
}

// linkTLS returns how to reach a node now, or nil for no TLS.
func (p *Proxy) linkTLS() *tls.Config {
	if p.host != nil {
		return p.certs.ClientIf(p.host.Encrypted)
	}
	return p.options.Dialer.TLS
}

// countClients follows each arrival and departure.
func (p *Proxy) countClients(change int32) {
	if p.open.Add(int64(change)); p.host != nil {
		p.host.Server.CountProxied(change)
	}
}

// port is the one that clients come to.
func (p *Proxy) port() int {
	if p.host != nil {
		return p.settings().ProxyPort
	}
	return p.settings().MainPort()
}
