package host_test

import (
	"os"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/host/internal/natstest"
)

func TestTooOldAServerIsRefused(t *testing.T) {
	const variable = "RITA_TEST_TOO_OLD_SERVER"
	if os.Getenv(variable) == "" {
		t.Skip("set", variable, "to the path of a nats-server before 2.14")
	}
	t.Setenv(natstest.BinaryVariable, os.Getenv(variable))
	conn, err := host.Connect(natstest.Run(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn)
	_, err = host.OpenStore(t.Context(), js, host.StoreConfig{Name: "orders"})
	wantText(t, err, "too old", "2.14 or later")
}
