package quickjs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/linker"
)

// Job is the code to make a module of.
type Job struct {
	// Prelude is a script that sets the hooks of the build. It runs first.
	Prelude []byte
	// Bundle is an ES module with no imports.
	Bundle []byte
	// CacheDir keeps the compiled engine, and may be empty.
	CacheDir string
	// Log gets what top-level code writes to the console.
	Log *slog.Logger
}

// The hooks that the prelude sets for the build. Each returns text.
const (
	hookDescribe = 5 // an error, with its stack
	hookStack    = 6 // the current stack
	hookFinish   = 7 // why the bundle's promise is not fulfilled once all jobs have run, or ""
)

// The flags of JS_Eval.
const (
	evalScript = 0
	evalModule = 1
)

// Build runs the job's top-level code, and returns a module that starts where that ended.
// The same job always gives the same bytes.
func (e *Engine) Build(ctx context.Context, job Job) ([]byte, error) {
	exports := map[string]string{}
	for _, name := range []string{
		"_initialize", "qjs_init", "qjs_get_context_ptr", "qjs_get_runtime_ptr", "malloc", "free", "strlen",
		"JS_Eval", "JS_GetException", "JS_ToCStringLen2", "JS_RunGC", "boot", "call_hook",
	} {
		exports[name] = name
	}
	for _, extension := range engineFiles[1:] {
		exports[extension.install] = extension.install
	}
	wasm, err := e.program.Link(linker.Options{Exports: exports, Grow: "grow"})
	if err != nil {
		return nil, err
	}
	s, err := newSandbox(ctx, wasm, job)
	if err != nil {
		return nil, fmt.Errorf("cannot start the JavaScript engine: %w", err)
	}
	defer s.close()
	if err := s.boot(); err != nil {
		return nil, fmt.Errorf("cannot start the JavaScript engine: %w", err)
	}
	if err := s.run(job); err != nil {
		return nil, err
	}
	return e.program.Snapshot(s.instance, linker.Options{
		Exports: map[string]string{abi.ExportHandle: "handle", abi.ExportHandleBatch: "handle_batch", abi.ExportInitialize: "start_instance"},
		Omit:    unusedImports(job.Bundle),
		Grow:    "grow",
	})
}

// unusedImports lists the imports that an older host may lack and that the bundle cannot
// call. The SDK names each import in a string, which the bundler drops with the code around it.
func unusedImports(bundle []byte) (names []string) {
	for _, name := range []abi.Import{abi.ImportFail, abi.ImportTimerSet, abi.ImportTimerCancel, abi.ImportHistory, abi.ImportPublish, abi.ImportCall} {
		if bytes.Contains(bundle, []byte(strconv.Quote(string(name)))) {
			continue
		}
		if names = append(names, string(name)); name == abi.ImportFail {
			names = append(names, string(abi.ImportReadyBatch))
		}
	}
	return names
}

func (s *sandbox) boot() error {
	s.call("_initialize")
	s.call(linker.Relocate)
	status := s.call("qjs_init")
	s.context, s.runtime = s.call("qjs_get_context_ptr"), s.call("qjs_get_runtime_ptr")
	s.booted = true
	for _, extension := range engineFiles[1:] {
		status |= s.call(extension.install, s.context, s.runtime)
	}
	s.call("boot", s.context)
	if s.err == nil && uint32(status) != 0 {
		return errors.New("it failed to initialize")
	}
	return s.err
}

func (s *sandbox) run(job Job) error {
	result := s.eval("prelude.js", job.Prelude, evalScript)
	if result != exception {
		result = s.eval("bundle.js", job.Bundle, evalModule)
	}
	var failure string
	if result == exception {
		failure = "top-level code failed: " + s.hookText(hookDescribe, s.call("JS_GetException", s.context))
	} else {
		failure = s.hookText(hookFinish, result)
	}
	s.call("JS_RunGC", s.runtime)
	switch {
	case s.err != nil:
		return s.stopReason()
	case failure != "":
		return errors.New(failure)
	}
	return nil
}

func (s *sandbox) eval(name string, source []byte, flags uint64) (result uint64) {
	content := bytes.Join([][]byte{source, []byte(name), nil}, []byte{0})
	address := s.call("malloc", uint64(len(content)))
	if s.err != nil {
		return undefined
	}
	s.instance.Memory().Write(uint32(address), content)
	result = s.call("JS_Eval", s.context, address, uint64(len(source)), address+uint64(len(source))+1, flags)
	// Zeros take no room in the module.
	clear(content)
	s.instance.Memory().Write(uint32(address), content)
	s.call("free", address)
	return result
}

// hookText returns the text that a hook returns.
func (s *sandbox) hookText(hook, argument uint64) string {
	value := s.call("call_hook", hook, argument)
	if value == exception {
		value = s.call("JS_GetException", s.context)
	}
	address := s.call("JS_ToCStringLen2", s.context, 0, value, 0)
	if s.err == nil && address == 0 {
		return "an error that has no text"
	}
	text, _ := s.instance.Memory().Read(uint32(address), uint32(s.call("strlen", address)))
	return string(text)
}
