//go:build unix

package main

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// orders connects to the host's embedded server, and gives the store's stream.
func (p *process) orders() jetstream.Stream {
	p.Helper()
	conn, err := nats.Connect(p.await("embedded NATS server started")["url"], nats.NoReconnect())
	p.must(err)
	p.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	p.must(err)
	stream, err := js.Stream(p.Context(), "ES_orders")
	p.must(err)
	return stream
}

func (s *site) durable(stream jetstream.Stream, name string) *jetstream.ConsumerInfo {
	s.Helper()
	consumer, err := stream.Consumer(s.Context(), name)
	s.must(err)
	return consumer.CachedInfo()
}

func (s *site) expectStored(stream jetstream.Stream, want uint64) {
	s.Helper()
	info, err := stream.Info(s.Context())
	s.must(err)
	if info.State.Msgs != want {
		s.Errorf("the store holds %d events, want %d", info.State.Msgs, want)
	}
}

// outsideServer starts a server on loopback, on the system's choice of port
// unless opts has one.
func outsideServer(t *testing.T, opts *server.Options) *server.Server {
	t.Helper()
	opts.Host, opts.NoSigs, opts.NoLog = "127.0.0.1", true, true
	if opts.Port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	if opts.StoreDir == "" {
		opts.StoreDir = t.TempDir()
	}
	srv, err := server.NewServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	srv.Start()
	t.Cleanup(func() {
		srv.Shutdown()
		srv.WaitForShutdown()
	})
	if !srv.ReadyForConnections(patience) {
		t.Fatal("the server did not start")
	}
	return srv
}
