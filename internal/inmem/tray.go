// Package inmem stands in for what a plugin reaches outside its sandbox: state,
// the store for emits, and the log. Package sdktest and the test command share it.
package inmem

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/rita-host/rita-host/abi"
)

// Tray collects what a delivery produces. It is safe for concurrent use.
type Tray[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add puts an item last.
func (t *Tray[T]) Add(item T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items = append(t.items, item)
}

// Take empties the tray.
func (t *Tray[T]) Take() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	items := t.items
	t.items = nil
	return items
}

// Outbox is a plugin.Emitter that keeps the events.
type Outbox struct{ Tray[abi.Event] }

// Emit never fails.
func (o *Outbox) Emit(_ context.Context, events ...*abi.Event) error {
	for _, ev := range events {
		o.Add(*ev)
	}
	return nil
}

// Request is an HTTP request as its server would see it.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        []byte
}

// ReadRequest copies what a transport is given, and closes its body.
func ReadRequest(req *http.Request) (seen Request, err error) {
	seen = Request{Method: req.Method, URL: req.URL.String(), Header: req.Header.Clone()}
	if req.Body != nil {
		defer req.Body.Close()
		seen.Body, err = io.ReadAll(req.Body)
	}
	return seen, err
}
