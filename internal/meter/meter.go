// Package meter rewrites a Wasm module so that it cannot run for long without
// calling the host.
//
// The rewritten module imports one more function, the tick, and counts down a
// fuel global on every path; when the fuel runs out it calls the tick. That
// call returns to Go, so the scheduler and the collector run, and the host
// stops the guest by panicking in it.
//
// The input is untrusted. This package checks its structure, its indexes and its size,
// and leaves type checking to wazero: the rewrite never makes an invalid module valid.
package meter

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/wasmbin"
)

// Version changes whenever Rewrite's output does. It is part of the compile
// cache's key.
const Version = 1

// TickModule and TickName name the added import, of type () -> (). The host's
// tick returns to let the guest go on and panics to stop it. It must be cheap:
// it is also called after each call of another import.
const (
	TickModule = "rita_meter"
	TickName   = "tick"
)

// GoBuildCommand is how errors tell the user to build a Go guest.
const GoBuildCommand = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"

// componentLayer ends the version field of a component.
const componentLayer = "\x01\x00"

// Rewrite returns a metered copy of a Wasm 2.0 module, with the same exports
// and behaviour. Of the custom sections only the module's and the functions'
// names are kept. It refuses a module that is malformed, exceeds a limit, uses
// a later feature or imports from TickModule.
func Rewrite(wasm []byte) ([]byte, error) {
	if err := checkHeader(wasm); err != nil {
		return nil, err
	}
	m := newModule()
	if err := m.readSections(&wasmbin.Reader{Data: wasm, Pos: len(wasmbin.Magic + wasmbin.CoreVersion)}); err != nil {
		return nil, err
	}
	return m.encode(), nil
}

// checkHeader recognizes the files that are commonly mistaken for a module.
func checkHeader(wasm []byte) error {
	text := bytes.TrimSpace(wasm)
	version, isWasm := bytes.CutPrefix(wasm[:min(len(wasm), len(wasmbin.Magic+wasmbin.CoreVersion))], []byte(wasmbin.Magic))
	switch {
	case len(wasm) == 0:
		return errors.New("not a Wasm module: the file is empty; build or copy it again")
	case bytes.HasPrefix(text, []byte("(module")), bytes.HasPrefix(text, []byte(";;")):
		return errors.New("not a Wasm module but its text format; assemble it with wat2wasm")
	case len(wasm) > limit.ModuleSize:
		return fmt.Errorf("module has %d bytes, over the limit of %d: strip its debug information or drop dependencies",
			len(wasm), limit.ModuleSize)
	case !isWasm || len(version) < len(wasmbin.CoreVersion):
		return errors.New("not a Wasm module; give the .wasm file that rita-host build makes, or for Go, " + GoBuildCommand)
	case bytes.HasSuffix(version, []byte(componentLayer)):
		return errors.New("a Wasm component, not a core module; build for wasip1 or wasm32-unknown-unknown, not for wasip2")
	case string(version) != wasmbin.CoreVersion:
		return fmt.Errorf("unknown Wasm binary version %x: build a core module of version 1", version)
	}
	return nil
}
