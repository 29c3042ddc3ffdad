//go:build wasip1

package sdk

import (
	"context"
	"unsafe"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/sdk/internal/guest"
)

//go:wasmimport rita_v1 read
func hostRead(ptr unsafe.Pointer, capacity uint32) uint32

//go:wasmimport rita_v1 log
func hostLog(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 explain
func hostExplain(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 ready
func hostReady(handlers uint32)

var handlerContext = guest.WithHost(context.Background(), wasmHost{})

// Nothing runs after the last init, so the count is reported now, as 0, and
// again with each handler.
func init() { reportHandlers() }

func reportHandlers() { hostReady(uint32(guest.Routes.Len())) }

// The linter does not see that an export is used.
var _ = handle

//go:wasmexport handle
func handle(eventSize uint32) int32 {
	ev, frame := deliveries.Next(int(eventSize))
	hostRead(unsafe.Pointer(unsafe.SliceData(frame)), eventSize)
	return int32(guest.Routes.ServeInto(handlerContext, ev, frame))
}

var deliveries guest.Slab

func readPending(size uint32) []byte {
	if size == 0 {
		return nil
	}
	buffer := make([]byte, size)
	hostRead(unsafe.Pointer(unsafe.SliceData(buffer)), size)
	return buffer
}

// wasmHost implements abi.Imports with the module's imports.
type wasmHost struct{}

func (wasmHost) Call(name abi.Import, request []byte) ([]byte, error) {
	ptr, size := unsafe.Pointer(unsafe.SliceData(request)), uint32(len(request))
	var result int32
	switch name {
	case abi.ImportLog:
		result = hostLog(ptr, size)
	case abi.ImportExplain:
		result = hostExplain(ptr, size)
	default:
		return nil, &abi.ImportError{Code: abi.CodeInvalid, Message: "the SDK has no import " + string(name)}
	}
	if result < 0 {
		return nil, &abi.ImportError{Code: abi.Code(result), Message: string(readPending(hostRead(nil, 0)))}
	}
	return readPending(uint32(result)), nil
}
