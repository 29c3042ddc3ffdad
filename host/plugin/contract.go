package plugin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/meter"
)

const (
	maxNameSize = 100 // of a guest's name or signature in an error
	maxProblems = 10
)

var handleSignature = signature{params: []api.ValueType{i32}, results: []api.ValueType{i32}}

type signature struct{ params, results []api.ValueType }

func signatureOf(fn api.FunctionDefinition) signature {
	return signature{fn.ParamTypes(), fn.ResultTypes()}
}

func (s signature) equal(other signature) bool {
	return slices.Equal(s.params, other.params) && slices.Equal(s.results, other.results)
}

func (s signature) String() string {
	return printable(typeList(s.params)+" -> "+typeList(s.results), maxNameSize)
}

func typeList(types []api.ValueType) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = api.ValueTypeName(t)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// checkContract returns an error that lists how a module violates the ABI, or nil.
func checkContract(code wazero.CompiledModule, available hostModules) error {
	problems := checkExports(code)
	for _, imported := range code.ImportedFunctions() {
		if err := checkImport(imported, available); err != nil {
			problems = append(problems, err)
		}
	}
	if len(code.ImportedMemories()) > 0 {
		problems = append(problems, errors.New("the module imports its memory; it must define and export it"))
	}
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(problems...)
}

func checkExports(code wazero.CompiledModule) (problems []error) {
	exports := code.ExportedFunctions()
	initialize := exports[abi.ExportInitialize]
	if exports["_start"] != nil && initialize == nil {
		problems = append(problems, errors.New("the module is a WASI command, which runs once and exits; build it as a library: for Go, with "+meter.GoBuildCommand))
	}
	if exports[abi.ExportHandle] == nil && exports[abi.ExportHandleBatch] == nil {
		problems = append(problems, fmt.Errorf("the module exports no function %q or %q; export one of type %v: in Go, import the sdk package and call sdk.Handle in func init",
			abi.ExportHandle, abi.ExportHandleBatch, handleSignature))
	}
	// Beside a handle, a handle_batch of another type is the module's own, and is ignored.
	name := abi.ExportHandle
	if exports[name] == nil {
		name = abi.ExportHandleBatch
	}
	if handle := exports[name]; handle != nil && !signatureOf(handle).equal(handleSignature) {
		problems = append(problems, wrongSignature("the export "+name, signatureOf(handle), handleSignature))
	}
	if initialize != nil && !signatureOf(initialize).equal(signature{}) {
		problems = append(problems, wrongSignature("the export "+abi.ExportInitialize, signatureOf(initialize), signature{}))
	}
	if code.ExportedMemories()[abi.ExportMemory] == nil {
		problems = append(problems, fmt.Errorf("the module exports no memory; export it under the name %q", abi.ExportMemory))
	}
	return problems
}

func checkImport(imported api.FunctionDefinition, available hostModules) error {
	module, name, _ := imported.Import()
	fullName := printable(module+"."+name, maxNameSize)
	fn := available[module][name]
	switch {
	case fn != nil && fn.equal(signatureOf(imported)):
		return nil
	case fn != nil:
		return wrongSignature("the import "+fullName, signatureOf(imported), fn.signature)
	case module == abi.ImportModule:
		return fmt.Errorf("unknown import %s; this host offers %s: fix the name, or upgrade the host",
			fullName, strings.Join(slices.Sorted(maps.Keys(available[module])), ", "))
	case module == "gojs":
		return fmt.Errorf("unknown import %s; the module was built for a browser: build it with %s", fullName, meter.GoBuildCommand)
	}
	return fmt.Errorf("unknown import %s; import only from %s and the standard functions of %s",
		fullName, abi.ImportModule, wasi_snapshot_preview1.ModuleName)
}

func wrongSignature(what string, got, want signature) error {
	return fmt.Errorf("%s has the signature %v; it must be %v", what, got, want)
}
