// Package gobuild keeps the module of a reactor with a source key as new as its
// Go package.
package gobuild

import (
	"context"
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// Build compiles the main package in dir and gives the module.
func Build(ctx context.Context, dir string) ([]byte, error) {
	wasm, err := toolchain.Go.Build(ctx, dir)
	if missing := new(toolchain.MissingError); errors.As(err, &missing) {
		return nil, fmt.Errorf("%s: %w, or build the module elsewhere and remove the source key", dir, err)
	}
	return wasm, err
}
