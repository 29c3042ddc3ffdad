package guest

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rita-host/rita-host/internal/native"
)

// Deliveries tracks the native deliveries under way, for callers that have lost
// their context.
type Deliveries struct {
	mu    sync.Mutex
	hosts []native.Imports
}

// InFlight is filled by the harness. In Wasm it is empty, and needless.
var InFlight Deliveries

// Enter tracks a delivery until leave is called.
func (d *Deliveries) Enter(host native.Imports) (leave func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hosts = append(d.hosts, host)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.hosts = slices.DeleteFunc(d.hosts, func(other native.Imports) bool { return other == host })
	}
}

// Adopt makes sure that ctx has a host if there is one: its own, that of
// fallback, which may be nil, or that of the only delivery under way.
func (d *Deliveries) Adopt(ctx, fallback context.Context) (context.Context, error) {
	for _, source := range [...]context.Context{ctx, fallback} {
		if source == nil {
			continue
		}
		if host, ok := source.Value(hostKey{}).(native.Imports); ok {
			return WithHost(ctx, host), nil
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch len(d.hosts) {
	case 0:
		return ctx, nil
	case 1:
		return WithHost(ctx, d.hosts[0]), nil
	}
	return nil, errors.New("the request lacks the handler's context, and several native tests are delivering events; " +
		"set the Context of sdkhttp.Transport, or do not call t.Parallel")
}
