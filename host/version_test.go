package host_test

import (
	"net"
	"regexp"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/natstest"
)

var versionInGreeting = regexp.MustCompile(`"version":"2\.\d\d`)

// relabelled is a connection on which the server gives another version, of the
// same length.
type relabelled struct {
	net.Conn
	version string
}

func (r relabelled) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return relabelled{conn, r.version}, err
}

func (r relabelled) Read(into []byte) (int, error) {
	n, err := r.Conn.Read(into)
	copy(into, versionInGreeting.ReplaceAll(into[:n], []byte(`"version":"`+r.version)))
	return n, err
}

func TestTooOldAServerIsRefused(t *testing.T) {
	t.Parallel()
	url := natstest.Run(t).URL()
	for version, supported := range map[string]bool{"2.10": false, "2.14": false, "2.15": true, "2.16": true, "3.00": true} {
		conn, err := host.Connect(url, nats.SetCustomDialer(relabelled{version: version}))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		js, _ := jetstream.New(conn)
		_, err = host.OpenStore(t.Context(), js, host.StoreConfig{Name: "orders"})
		if !supported {
			wantText(t, err, "nats-server "+version, "too old", "2.15 or later")
		} else if err != nil {
			t.Errorf("%s: %v", version, err)
		}
	}
}
