package plugin

import (
	"context"
	"fmt"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/meter"
)

const i32 = api.ValueTypeI32

// hostFunc is a function that guests may import. The watchdog is checked before
// it runs; one that can run long must check again.
type hostFunc struct {
	signature
	run func(in *instance, guest api.Module, stack []uint64)
}

// Call implements api.GoModuleFunction.
func (f *hostFunc) Call(ctx context.Context, guest api.Module, stack []uint64) {
	in := instanceOf(ctx)
	in.watch.check()
	f.run(in, guest, stack)
}

// hostModules holds every function that a guest may import, by module and name.
type hostModules map[string]map[string]*hostFunc

var hostFunctions = sync.OnceValues(func() (hostModules, error) {
	wasi, err := wasiFuncs()
	tick := &hostFunc{run: func(in *instance, _ api.Module, _ []uint64) {
		in.stack.check()
		in.mustChargeOverhead()
	}}
	return hostModules{
		abi.ImportModule:                  ritaFuncs(),
		wasi_snapshot_preview1.ModuleName: wasi,
		meter.TickModule:                  {meter.TickName: tick},
	}, err
})

// link instantiates the host functions that a module imports. The module must have passed
// checkContract.
func (available hostModules) link(ctx context.Context, runtime wazero.Runtime, code wazero.CompiledModule) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, imported := range code.ImportedFunctions() {
		module, name, _ := imported.Import()
		if builders[module] == nil {
			builders[module] = runtime.NewHostModuleBuilder(module)
		}
		fn := available[module][name]
		builders[module].NewFunctionBuilder().WithGoModuleFunction(fn, fn.params, fn.results).Export(name)
	}
	for module, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return fmt.Errorf("cannot instantiate the host module %s: %w", module, err)
		}
	}
	return nil
}

func ritaFuncs() map[string]*hostFunc {
	takesBuffer := signature{params: []api.ValueType{i32, i32}, results: []api.ValueType{i32}}
	funcs := map[string]*hostFunc{
		string(abi.ImportRead):       {takesBuffer, (*instance).read},
		string(abi.ImportReady):      {signature{params: []api.ValueType{i32}}, (*instance).ready},
		string(abi.ImportReadyBatch): {signature{}, (*instance).readyBatch},
	}
	for name := range frameImports {
		funcs[string(name)] = &hostFunc{takesBuffer, func(in *instance, guest api.Module, stack []uint64) {
			request := guestBytes(guest, name, api.DecodeU32(stack[0]), api.DecodeU32(stack[1]))
			stack[0] = api.EncodeI32(in.callImport(name, request))
		}}
	}
	return funcs
}

func (in *instance) read(guest api.Module, stack []uint64) {
	size := uint32(len(in.pending))
	if size <= api.DecodeU32(stack[1]) {
		copy(guestBytes(guest, abi.ImportRead, api.DecodeU32(stack[0]), size), in.pending)
	}
	stack[0] = uint64(size)
}

func (in *instance) ready(_ api.Module, stack []uint64) {
	in.reported.ready, in.reported.noHandler = true, api.DecodeI32(stack[0]) == 0
}

func (in *instance) readyBatch(api.Module, []uint64) { in.reported.batch = true }

// callImport runs an import that takes a frame. It leaves the reply or the error message
// in the pending buffer, and returns the reply's length or the error code.
func (in *instance) callImport(name abi.Import, request []byte) int32 {
	reply, err := in.call.runImport(name, request)
	if err != nil {
		// If the import failed because the watchdog ended its context, stop the guest.
		in.blockedIn = name
		in.watch.check()
		in.blockedIn = ""
		in.pending = []byte(err.Message)
		return int32(err.Code)
	}
	if queuesEffect(name) || name == abi.ImportFail {
		in.mustChargeOverhead()
	}
	in.pending = reply
	return int32(len(reply))
}

// guestBytes returns a slice of the guest's memory, or traps if it is out of range.
func guestBytes(guest api.Module, importName abi.Import, ptr, size uint32) []byte {
	view, ok := guest.Memory().Read(ptr, size)
	if !ok {
		panic(fmt.Errorf("%s.%s was given %d bytes at address %d, outside the guest's memory", abi.ImportModule, importName, size, ptr))
	}
	return view
}
