package natstest

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// Cluster is three servers with JetStream.
type Cluster []*Server

// RunCluster starts a cluster that ends with the test.
func RunCluster(t testing.TB) Cluster {
	t.Helper()
	// Each server must know the routes before any runs, so their ports are held
	// until the last moment.
	var held []net.Listener
	routes := ""
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		held = append(held, listener)
		routes += ",nats://" + listener.Addr().String()
	}
	var cluster Cluster
	for i, listener := range held {
		cluster = append(cluster, Run(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint("n", i), server.RoutesFromStr(routes[1:])
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}
			listener.Close()
		}))
	}
	cluster.AwaitWhole(t)
	return cluster
}

// AwaitWhole waits until all three have joined under one leader.
func (c Cluster) AwaitWhole(t testing.TB) {
	t.Helper()
	Eventually(t, "the cluster is whole", func() bool {
		return slices.ContainsFunc(c, func(s *Server) bool {
			return s.running.JetStreamIsLeader() && len(s.running.JetStreamClusterPeers()) == 3
		}) &&
			!slices.ContainsFunc(c, func(s *Server) bool { return s.running.Healthz(nil).Error != "" })
	})
}

// Leader waits for the server that leads a consumer, or for "" the stream.
func (c Cluster) Leader(t testing.TB, stream, consumer string) *Server {
	t.Helper()
	at := -1
	Eventually(t, "there is a leader", func() bool {
		at = slices.IndexFunc(c, func(s *Server) bool {
			if consumer == "" {
				return s.running.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
			}
			return s.running.JetStreamIsConsumerLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream, consumer)
		})
		return at >= 0
	})
	return c[at]
}
