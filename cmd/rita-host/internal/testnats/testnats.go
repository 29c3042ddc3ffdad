// Package testnats runs real NATS servers on loopback for the command's tests.
package testnats

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 3 * time.Minute

// Run starts a server that ends with the test, on the system's choice of port
// unless opts has one.
func Run(t testing.TB, opts *server.Options) *server.Server {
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
	t.Cleanup(func() { stop(srv) })
	if !srv.ReadyForConnections(patience) {
		t.Fatal("the server did not start")
	}
	return srv
}

func stop(srv *server.Server) {
	srv.Shutdown()
	srv.WaitForShutdown()
}

// Node is a server of a cluster. It keeps its ports and its data over a restart.
type Node struct {
	*server.Server
	t    testing.TB
	opts *server.Options
}

// Stop shuts the node down.
func (n *Node) Stop() { stop(n.Server) }

// Restart runs a stopped node again.
func (n *Node) Restart() { n.Server = Run(n.t, n.opts.Clone()) }

// Cluster is three nodes with JetStream.
type Cluster []*Node

// RunCluster starts each node with a copy of base, and waits until all have joined.
func RunCluster(t testing.TB, base *server.Options) (cluster Cluster) {
	t.Helper()
	const size = 3
	ports, err := QuietPorts(2 * size)
	if err != nil {
		t.Fatal(err)
	}
	var routes []string
	for _, port := range ports[:size] {
		routes = append(routes, fmt.Sprint("nats://127.0.0.1:", port))
	}
	name := rand.Text()
	for i := range size {
		opts := base.Clone()
		opts.ServerName, opts.Port, opts.JetStream, opts.StoreDir = fmt.Sprint("n", i), ports[size+i], true, t.TempDir()
		opts.Cluster = server.ClusterOpts{Name: name, Host: "127.0.0.1", Port: ports[i]}
		opts.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		cluster = append(cluster, &Node{Run(t, opts.Clone()), t, opts})
	}
	seesAll := func(n *Node) bool { return len(n.JetStreamClusterPeers()) == size }
	for deadline := time.Now().Add(patience); !slices.ContainsFunc(cluster, seesAll); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the nodes did not join")
		}
	}
	return cluster
}

// URL names every node.
func (c Cluster) URL() string {
	var urls []string
	for _, n := range c {
		urls = append(urls, fmt.Sprint("nats://127.0.0.1:", n.opts.Port))
	}
	return strings.Join(urls, ",")
}

const lowestPort, portSpan = 20000, 12000

// Ports are counted on from a random start, so none is given twice.
var (
	firstPort  = mathrand.Int64N(portSpan)
	portsTaken atomic.Int64
)

// QuietPorts finds free ports below those that the system hands out, which another
// connection could take while a node is down.
func QuietPorts(n int) (ports []int, _ error) {
	const mostTries = 100
	for try := 0; len(ports) < n; try++ {
		port := int(lowestPort + (firstPort+portsTaken.Add(1))%portSpan)
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			ports = append(ports, port)
			listener.Close()
		} else if try > mostTries {
			return nil, err
		}
	}
	return ports, nil
}
