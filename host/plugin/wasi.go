package plugin

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

const (
	// maxWASICount bounds the buffers, subscriptions and path bytes of one WASI call. wazero
	// loops over those without checking the watchdog.
	maxWASICount = 4096
	wasiEINVAL   = 28
)

// wasiFuncs returns wazero's WASI functions, wrapped so that the watchdog applies to them.
func wasiFuncs() (map[string]*hostFunc, error) {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(ctx)
	wasi, err := wasi_snapshot_preview1.NewBuilder(runtime).Compile(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot set up WASI: %w", err)
	}
	funcs := map[string]*hostFunc{}
	for name, definition := range wasi.ExportedFunctions() {
		inner, ok := definition.GoFunction().(api.GoModuleFunction)
		if !ok {
			return nil, fmt.Errorf("cannot set up WASI: this version of wazero implements %s as a %T", name, definition.GoFunction())
		}
		counts := countParams(definition.ParamNames())
		funcs[name] = &hostFunc{signatureOf(definition), func(in *instance, guest api.Module, stack []uint64) {
			for _, param := range counts {
				if api.DecodeU32(stack[param]) > maxWASICount {
					stack[0] = wasiEINVAL
					return
				}
			}
			if name == "path_open" {
				in.call.noticeZoneFile(guest, stack)
			}
			inner.Call(in.self, guest, stack)
		}}
	}
	return funcs, nil
}

// countParams finds the parameters to which maxWASICount applies.
func countParams(names []string) []int {
	var found []int
	for i, name := range names {
		if name == "iovs_len" || name == "nsubscriptions" || strings.HasSuffix(name, "path_len") {
			found = append(found, i)
		}
	}
	return found
}

// randomSource reads randomness in chunks, checking the watchdog before each.
type randomSource struct {
	watch *watchdog
	from  io.Reader
}

func (r randomSource) Read(buffer []byte) (int, error) {
	r.watch.check()
	return r.from.Read(buffer[:min(len(buffer), hostChunkSize)])
}
