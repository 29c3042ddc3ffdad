// Package native is the ABI as Go calls, by which the test harness runs a handler
// outside Wasm against the host's own imports.
package native

import (
	"context"

	"github.com/rita-host/rita-host/abi"
)

// Imports is the host as a guest sees it, whether that guest is a Wasm module
// or a Go function under test.
type Imports interface {
	// Call runs an import that takes a request frame. The error, if any, is an
	// [*abi.ImportError].
	Call(name abi.Import, request []byte) (reply []byte, err error)
}

// Guest is [abi.ExportHandle] as a Go function: it handles the event in frame,
// which it owns, with the help of host.
type Guest func(ctx context.Context, host Imports, frame []byte) abi.Status
