package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	connectTimeout = 30 * time.Second // also for a dial that has outlived its request
	idleTimeout    = 90 * time.Second
	// idleOrigins is for how many origins all calls at once can keep a connection.
	idleOrigins = 8
	// pingAfter finds a dead HTTP/2 connection, on which every call would time out.
	pingAfter = 15 * time.Second
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// outside is all that the package uses of the world, so that tests can replace it.
type outside struct {
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    dialFunc
	proxy   func(*url.URL) (*url.URL, error)
}

func system() outside {
	dialer := &net.Dialer{Timeout: connectTimeout}
	return outside{net.DefaultResolver.LookupNetIP, dialer.DialContext, httpproxy.FromEnvironment().ProxyFunc()}
}

// network is the real transport. The proxy's address is the operator's choice
// and goes unchecked, so it has a transport of its own: a guest that names the
// proxy as its target gets the guarded one.
type network struct {
	guard           *guard
	direct, proxied *http.Transport
}

func newNetwork(policy Policy, calls int, world outside) *network {
	roots := trustedRoots(policy.CA)
	transport := func(dial dialFunc) *http.Transport {
		return &http.Transport{
			DialContext:            dial,
			TLSClientConfig:        &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter},
			DisableCompression:     true, // readBody does that, for any transport
			MaxIdleConnsPerHost:    calls,
			MaxIdleConns:           calls * idleOrigins,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: MaxHeadSize,
		}
	}
	guard := &guard{outside: world, allowPrivate: policy.AllowPrivate}
	n := &network{guard, transport(guard.connect), transport(world.dial)}
	n.proxied.Proxy = func(req *http.Request) (*url.URL, error) { return world.proxy(req.URL) }
	return n
}

// trustedRoots gives nil for the system's alone.
func trustedRoots(ca []byte) *x509.CertPool {
	if len(ca) == 0 {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(ca)
	return roots
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	proxy, err := n.proxied.Proxy(req)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return n.direct.RoundTrip(req)
	}
	if err := n.guard.screen(req.Context(), req.URL.Hostname()); err != nil {
		return nil, err
	}
	return n.proxied.RoundTrip(req)
}

func (n *network) close() {
	n.direct.CloseIdleConnections()
	n.proxied.CloseIdleConnections()
}
