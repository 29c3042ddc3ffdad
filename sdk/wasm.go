//go:build wasip1

package sdk

import (
	"context"
	"runtime"
	"slices"
	"sync"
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

// Only HandleBatch reaches these two, so other modules load on a host that lacks them.
//
//go:wasmimport rita_v1 ready_batch
func reportBatchHandler()

//go:wasmimport rita_v1 fail
func importFail(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 http
func importHTTP(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 config
func importConfig(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 secret
func importSecret(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 state_get
func importStateGet(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 state_put
func importStatePut(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 state_delete
func importStateDelete(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 emit
func importEmit(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 timer_set
func importTimerSet(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 timer_cancel
func importTimerCancel(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 history
func importHistory(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 publish
func importPublish(ptr unsafe.Pointer, size uint32) int32

//go:wasmimport rita_v1 call
func importCall(ptr unsafe.Pointer, size uint32) int32

var handlerContext = guest.WithHost(context.Background(), wasmHost{})

// There is no hook after the last init, so the handler count is reported here, as 0, and
// again at each registration.
func init() { reportHandlers() }

func reportHandlers() { hostReady(uint32(guest.Routes.Len())) }

// The linter does not see that an export is used.
var _, _ = handle, handleBatch

//go:wasmexport handle
func handle(eventSize uint32) int32 {
	ev, frame := deliveries.Next(int(eventSize))
	readDelivery(frame)
	return int32(guest.Routes.ServeParsed(handlerContext, ev, guest.Parse(ev, frame)))
}

//go:wasmexport handle_batch
func handleBatch(batchSize uint32) int32 {
	batchFrame = slices.Grow(batchFrame[:0], int(batchSize))[:batchSize]
	readDelivery(batchFrame)
	return int32(guest.Routes.ServeBatch(handlerContext, batchFrame))
}

// batchFrame is reused, as events are copied out of it.
var batchFrame []byte

var deliveries guest.Slab

// yieldAfter is how many bytes are delivered between two yields to the garbage collector.
const yieldAfter = 64 << 10

var sinceYield int

// readDelivery copies the event or batch into frame.
func readDelivery(frame []byte) {
	hostRead(unsafe.Pointer(unsafe.SliceData(frame)), uint32(len(frame)))
	// Nothing preempts a guest, so the collector's workers run only when it yields. Without
	// them a collection lasts long, and all that time every pointer write is slow.
	if sinceYield += len(frame); sinceYield >= yieldAfter {
		sinceYield = 0
		runtime.Gosched()
	}
}

func readPending(size uint32) []byte {
	if size == 0 {
		return nil
	}
	buffer := make([]byte, size)
	hostRead(unsafe.Pointer(unsafe.SliceData(buffer)), size)
	return buffer
}

// hostImport is an import that takes a frame. Callers pass the function and not
// its name, so that a module imports only what its handler can reach.
type hostImport func(ptr unsafe.Pointer, size uint32) int32

// pending guards the host's one buffer from a call to the read of its reply. The
// allocation between them can let another goroutine run.
var pending sync.Mutex

func (run hostImport) call(request []byte) ([]byte, error) {
	pending.Lock()
	defer pending.Unlock()
	result := run(unsafe.Pointer(unsafe.SliceData(request)), uint32(len(request)))
	if result < 0 {
		return nil, &abi.ImportError{Code: abi.Code(result), Message: string(readPending(hostRead(nil, 0)))}
	}
	return readPending(uint32(result)), nil
}

// call runs an import. An instance has one host, so ctx is only checked for cancellation.
func call(ctx context.Context, to hostImport, request []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return to.call(request)
}

// wasmHost implements native.Imports with the imports that every module has.
type wasmHost struct{}

func (wasmHost) Call(name abi.Import, request []byte) ([]byte, error) {
	switch name {
	case abi.ImportLog:
		return hostImport(hostLog).call(request)
	case abi.ImportExplain:
		return hostImport(hostExplain).call(request)
	}
	return nil, &abi.ImportError{Code: abi.CodeInvalid, Message: "the SDK has no import " + string(name)}
}
