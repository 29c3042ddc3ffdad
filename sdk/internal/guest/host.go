package guest

import (
	"context"
	"errors"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/native"
)

var errNoHost = errors.New("no host in this context; pass on the context that the handler was given")

type hostKey struct{}

// WithHost returns a context through which SDK calls reach host.
func WithHost(ctx context.Context, host native.Imports) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// Call runs an import of the host in ctx.
func Call(ctx context.Context, name abi.Import, request []byte) ([]byte, error) {
	host, ok := ctx.Value(hostKey{}).(native.Imports)
	if !ok {
		return nil, errNoHost
	}
	return host.Call(name, request)
}
