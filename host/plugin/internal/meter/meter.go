// Package meter rewrites a Wasm module so that it cannot run for long without
// calling the host.
//
// The rewritten module imports one more function, the tick, and counts down a
// fuel global on every path; when the fuel runs out it calls the tick. That
// call returns to Go, so the scheduler and the collector run, and the host
// stops the guest by panicking in it.
//
// The input is untrusted. This package checks its structure, its indexes and
// its size, and leaves type checking to wazero: the rewrite makes no invalid
// module valid.
package meter

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/rita-host/rita-host/internal/limit"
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

const (
	magic       = "\x00asm"
	coreVersion = "\x01\x00\x00\x00"
	// componentLayer ends the version field of a component.
	componentLayer = "\x01\x00"
)

// Rewrite returns a metered copy of a Wasm 2.0 module, with the same exports
// and behaviour. Of the custom sections only the module's and the functions'
// names are kept. It refuses a module that is malformed, exceeds a limit, uses
// a later feature or imports from TickModule.
func Rewrite(wasm []byte) ([]byte, error) {
	if err := checkHeader(wasm); err != nil {
		return nil, err
	}
	m := newModule()
	if err := m.readSections(&reader{data: wasm, pos: len(magic + coreVersion)}); err != nil {
		return nil, err
	}
	return m.encode(), nil
}

func checkHeader(wasm []byte) error {
	if len(wasm) > limit.ModuleSize {
		return fmt.Errorf("module has %d bytes, over the limit of %d: strip its debug information or drop dependencies",
			len(wasm), limit.ModuleSize)
	}
	if len(wasm) < len(magic+coreVersion) || !bytes.HasPrefix(wasm, []byte(magic)) {
		return errors.New(`not a Wasm module: it does not start with "\0asm" and a version; give the compiled .wasm file`)
	}
	switch version := string(wasm[len(magic):len(magic+coreVersion)]); {
	case version == coreVersion:
		return nil
	case version[2:] == componentLayer:
		return errors.New("this is a Wasm component, not a core module: build for WASI preview 1 (wasip1)")
	default:
		return fmt.Errorf("unknown Wasm binary version %x: build a core module of version 1", version)
	}
}
