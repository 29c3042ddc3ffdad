package natstest

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy stands between a client and a test's server.
type Proxy struct {
	listener net.Listener
	deaf     atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

// Proxy starts a proxy that ends with the test.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p, target := &Proxy{listener: listener}, strings.TrimPrefix(s.URL(), "nats://")
	t.Cleanup(func() {
		listener.Close()
		p.Restore()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, client, server)
			p.mu.Unlock()
			go func() { _, _ = io.Copy(server, client) }()
			go func() { _, _ = io.Copy(lossy{p, client}, server) }()
		}
	}()
	return p
}

// URL is where clients connect.
func (p *Proxy) URL() string { return "nats://" + p.listener.Addr().String() }

// Deafen drops all that the server sends, while the client thinks itself connected.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// Restore cuts the connections, and lets new ones work.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
	p.deaf.Store(false)
}

type lossy struct {
	proxy *Proxy
	to    io.Writer
}

func (l lossy) Write(data []byte) (int, error) {
	if l.proxy.deaf.Load() {
		return len(data), nil
	}
	return l.to.Write(data)
}
