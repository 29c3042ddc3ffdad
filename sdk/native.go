//go:build !wasip1

package sdk

import (
	"context"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

// reportHandlers does nothing outside Wasm: package sdktest counts the handlers itself.
func reportHandlers() {}

func reportBatchHandler() {}

type hostImport = abi.Import

const (
	importHTTP        = abi.ImportHTTP
	importConfig      = abi.ImportConfig
	importSecret      = abi.ImportSecret
	importStateGet    = abi.ImportStateGet
	importStatePut    = abi.ImportStatePut
	importStateDelete = abi.ImportStateDelete
	importEmit        = abi.ImportEmit
	importTimerSet    = abi.ImportTimerSet
	importTimerCancel = abi.ImportTimerCancel
	importHistory     = abi.ImportHistory
	importPublish     = abi.ImportPublish
	importCall        = abi.ImportCall
	importFail        = abi.ImportFail
)

// call runs an import of the host that package sdktest put into ctx.
func call(ctx context.Context, to hostImport, request []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return guest.Call(ctx, to, request)
}
