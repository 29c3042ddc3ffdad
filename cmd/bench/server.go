package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rita-host/rita-host/host"
)

// serve runs a file-backed server until its standard input ends. It is a
// process of its own, so that it shares no scheduler or collector with a side.
func serve(dir string) {
	srv := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoLog: true}))
	srv.Start()
	if !srv.ReadyForConnections(time.Minute) {
		panic("the server did not start")
	}
	fmt.Println(srv.ClientURL())
	must(io.Copy(io.Discard, os.Stdin))
	srv.Shutdown()
}

type natsProcess struct {
	url  string
	js   jetstream.JetStream
	stop func()
}

func (l *lab) server() *natsProcess {
	if l.nats != nil {
		return l.nats
	}
	process := exec.Command(must(os.Executable()), "-serve", filepath.Join(l.dir, "nats"))
	process.Stderr = os.Stderr
	stdin, stdout := must(process.StdinPipe()), must(process.StdoutPipe())
	check(process.Start())
	url := strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))
	conn := must(host.Connect(url))
	l.nats = &natsProcess{url, must(jetstream.New(conn)), func() {
		conn.Close()
		check(stdin.Close())
		check(process.Wait())
	}}
	return l.nats
}

// store opens a new store that holds orders, spread over 1,000 entities.
func (l *lab) store(name string, orders int, meta map[string]string) *host.Store {
	store := must(host.OpenStore(l.ctx, l.server().js, host.StoreConfig{Name: name, Logger: l.logger}))
	events := make([]*host.Event, orders)
	for i := range events {
		events[i] = orderEvent()
		events[i].ID, events[i].Entity, events[i].Meta = "", fmt.Sprint("order.", i%1000), meta
	}
	for chunk := range slices.Chunk(events, 10_000) {
		must(store.Append(l.ctx, chunk...))
	}
	return store
}
