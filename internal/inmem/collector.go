// Package inmem provides in-memory versions of the services that a plugin is granted, for
// package sdktest and the test command.
package inmem

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/rita-host/rita-host/abi"
)

// Collector accumulates items until they are taken. It is safe for concurrent use.
type Collector[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends an item.
func (c *Collector[T]) Add(item T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items = append(c.items, item)
}

// Take removes and returns all items.
func (c *Collector[T]) Take() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	items := c.items
	c.items = nil
	return items
}

// Outbox is a plugin.Emitter that collects the events.
type Outbox struct{ Collector[abi.Event] }

// Emit never fails.
func (o *Outbox) Emit(_ context.Context, events ...*abi.Event) error {
	for _, ev := range events {
		o.Add(*ev)
	}
	return nil
}

// Publisher is a plugin.Publisher that collects the messages.
type Publisher struct{ Collector[abi.Message] }

// Publish never fails.
func (p *Publisher) Publish(_ context.Context, messages ...*abi.Message) error {
	for _, msg := range messages {
		p.Add(*msg)
	}
	return nil
}

// Request is an HTTP request as its server would see it.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        []byte
}

// ReadRequest copies an outgoing request and closes its body.
func ReadRequest(req *http.Request) (seen Request, err error) {
	seen = Request{Method: req.Method, URL: req.URL.String(), Header: req.Header.Clone()}
	if req.Body != nil {
		defer req.Body.Close()
		seen.Body, err = io.ReadAll(req.Body)
	}
	return seen, err
}
