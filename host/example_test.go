package host_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/natstest"
)

// A minimal reactor.
func Example() {
	url, stop := startServer()
	defer stop()
	ctx := context.Background()

	conn, err := host.Connect(url)
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	store, err := host.OpenStore(ctx, js, host.StoreConfig{Name: "orders", Logger: slog.New(slog.DiscardHandler)})
	check(err)

	reactor, err := store.CreateReactor(ctx, host.ReactorConfig{Name: "notifier", Filters: []string{"*.*.order-shipped"}})
	check(err)
	handled := make(chan struct{})
	check(reactor.Bind(ctx, func(_ context.Context, ev *host.Event) error {
		defer close(handled)
		var shipment struct{ Carrier string }
		if err := ev.Decode(&shipment); err != nil {
			return err // Term: the error wraps ErrUnprocessable
		}
		fmt.Println(ev.Entity, "left with", shipment.Carrier)
		return nil // Ack
	}))

	_, err = store.Append(ctx, &host.Event{Entity: "order.1001", Type: "order-shipped", Data: []byte(`{"carrier":"ups"}`)})
	check(err)
	<-handled
	check(reactor.Unbind(ctx))
	// Output: order.1001 left with ups
}

// A reactor from creation to deletion.
func Example_lifecycle() {
	url, stop := startServer()
	defer stop()
	ctx := context.Background()

	conn, err := host.Connect(url)
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	store, err := host.OpenStore(ctx, js, host.StoreConfig{Name: "orders"})
	check(err)

	_, err = store.CreateReactor(ctx, host.ReactorConfig{Name: "mail"})
	check(err)
	_, err = store.CreateReactor(ctx, host.ReactorConfig{Name: "mail", MaxDeliver: 5})
	fmt.Println("another config is refused:", errors.Is(err, host.ErrReactorExists))

	// To change one setting, read the config and write it back.
	mail, err := store.GetReactor(ctx, "mail")
	check(err)
	info, err := mail.Info(ctx)
	check(err)
	info.Config.BackOff = []time.Duration{time.Second, time.Minute}
	_, err = store.UpdateReactor(ctx, info.Config)
	check(err)

	_, err = store.CreateOrUpdateReactor(ctx, host.ReactorConfig{Name: "search", MaxAckPending: 64})
	check(err)
	infos, err := store.ListReactors(ctx)
	check(err)
	for _, info := range infos {
		fmt.Println(info.Config.Name, info.Config.MaxAckPending, info.Config.AckWait, info.Config.BackOff)
	}

	check(store.DeleteReactor(ctx, "mail"))
	_, err = store.GetReactor(ctx, "mail")
	fmt.Println("deleted:", errors.Is(err, host.ErrReactorNotFound))
	// Output:
	// another config is refused: true
	// mail 1 30s [1s 1m0s]
	// search 64 30s []
	// deleted: true
}

func startServer() (url string, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	server, err := natstest.New(dir)
	check(err)
	return server.URL(), func() {
		server.Stop()
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
