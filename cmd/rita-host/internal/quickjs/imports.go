package quickjs

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/meter"
)

// requests says what code that calls an import asks for.
var requests = map[abi.Import]string{
	abi.ImportConfig:      "config",
	abi.ImportSecret:      "a secret",
	abi.ImportHTTP:        "the network",
	abi.ImportStateGet:    "state",
	abi.ImportStatePut:    "state",
	abi.ImportStateDelete: "state",
	abi.ImportEmit:        "a follow-up event",
	abi.ImportTimerSet:    "a timer",
	abi.ImportTimerCancel: "a timer",
	abi.ImportHistory:     "history",
	abi.ImportPublish:     "a NATS message",
	abi.ImportCall:        "a NATS request",
	"poll_oneoff":         "a timer",
	"random_get":          "random numbers",
}

// provideImports links each of the engine's imports to [sandbox.serve].
func (s *sandbox) provideImports(code wazero.CompiledModule) error {
	modules := map[string]wazero.HostModuleBuilder{}
	for _, function := range code.ImportedFunctions() {
		module, name, _ := function.Import()
		if modules[module] == nil {
			modules[module] = s.wazero.NewHostModuleBuilder(module)
		}
		serve := api.GoFunc(func(_ context.Context, stack []uint64) { s.serve(abi.Import(name), stack) })
		modules[module].NewFunctionBuilder().WithGoFunction(serve, function.ParamTypes(), function.ResultTypes()).Export(name)
	}
	for _, module := range modules {
		if _, err := module.Instantiate(s.ctx); err != nil {
			return err
		}
	}
	return nil
}

// serve is every import at build time. It gives nothing that could differ between two builds.
func (s *sandbox) serve(name abi.Import, stack []uint64) {
	const noSuchFile = 8
	var result uint64
	switch {
	case name == meter.TickName:
		s.tick()
		return
	case name == "clock_time_get":
		s.instance.Memory().WriteUint64Le(api.DecodeU32(stack[2]), 0)
	case name == "random_get" && !s.booted: // libc's stack guard
		clear(s.argument(stack))
	case strings.HasPrefix(string(name), "fd_"):
		result = noSuchFile
	case name == abi.ImportLog:
		s.print(s.argument(stack))
	case name == abi.ImportExplain: // The SDK says what was asked for.
		var asked abi.Explanation
		_ = asked.ParseFrame(s.argument(stack)) // The build fails in any case.
		s.refuse(asked.Reason)
	default:
		s.refuse(cmp.Or(requests[name], string(name)))
	}
	stack[0] = result
}

func (s *sandbox) argument(stack []uint64) []byte {
	content, _ := s.instance.Memory().Read(api.DecodeU32(stack[0]), api.DecodeU32(stack[1]))
	return content
}

func (s *sandbox) refuse(request string) {
	s.stop(fmt.Errorf("top-level code asked for %s, but it runs only once, during the build; "+
		"move that code into the handler, or if it is a package's, load the package there with `await import()`", request))
}

// print logs a line of top-level code, with the place that wrote it.
func (s *sandbox) print(frame []byte) {
	const maxText = 8 << 10
	var line abi.Log
	if s.lines++; s.lines == limit.LogLinesPerCall+1 {
		s.log.Warn("top-level code logs too much; its further lines are dropped", "limit", limit.LogLinesPerCall)
	}
	if s.lines > limit.LogLinesPerCall || line.ParseFrame(frame) != nil {
		return
	}
	place, _, _ := strings.Cut(s.hookText(hookStack, undefined), "\n")
	if s.err != nil {
		panic(s.err)
	}
	var attrs []any
	for _, attr := range line.Attrs {
		attrs = append(attrs, slog.String(attr.Key, attr.Value))
	}
	place = strings.TrimSuffix(place[strings.LastIndex(place, "(")+1:], ")")
	s.log.Log(s.ctx, slog.Level(line.Level), "top-level code logged",
		"text", line.Message[:min(len(line.Message), maxText)], "at", strings.TrimPrefix(place, "    at "), slog.Group("guest", attrs...))
}
