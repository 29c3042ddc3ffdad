package quickjs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/rita-host/rita-host/internal/compile"
	"github.com/rita-host/rita-host/internal/diskcache"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/meter"
)

// memoryLimit and timeLimit bound top-level code. A test shortens the time.
const memoryLimit = limit.DefaultMemory

var timeLimit = 10 * time.Second

var errTimeLimit = errors.New("time limit")

// JavaScript values, as shim.wat describes them.
const (
	undefined = 3 << 32
	exception = 6 << 32
)

// sandbox is the instance in which top-level code runs.
type sandbox struct {
	ctx      context.Context
	log      *slog.Logger
	cache    wazero.CompilationCache
	wazero   wazero.Runtime
	instance api.Module
	memory   memory
	deadline time.Time

	context, runtime uint64 // the engine's
	booted           bool
	lines            int // that were logged

	// err is the error of the first call that failed. Later calls do nothing.
	err error
	// stopped is why the sandbox stopped that call, if it did.
	stopped error
}

func newSandbox(ctx context.Context, wasm []byte, job Job) (*sandbox, error) {
	metered, err := meter.Rewrite(wasm)
	if err != nil {
		return nil, err
	}
	s := &sandbox{ctx: ctx, log: job.Log, memory: memory{limit: memoryLimit}}
	var code wazero.CompiledModule
	compile.WarmUp()
	if job.CacheDir != "" {
		// The check of the finished module reports a cache that cannot be used.
		code, _ = s.compileCached(metered, job.CacheDir)
	}
	if code == nil {
		code, err = s.compile(metered, wazero.NewCompilationCache())
	}
	if err == nil {
		err = s.provideImports(code)
	}
	if err == nil {
		config := wazero.NewModuleConfig().WithStartFunctions()
		s.instance, err = s.wazero.InstantiateModule(experimental.WithMemoryAllocator(ctx, &s.memory), code, config)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.deadline = time.Now().Add(timeLimit)
	return s, nil
}

func (s *sandbox) compileCached(metered []byte, dir string) (wazero.CompiledModule, error) {
	entry, err := diskcache.Open(dir, fmt.Sprintf("%x", sha256.Sum256(metered)))
	if err != nil {
		return nil, err
	}
	cache, err := wazero.NewCompilationCacheWithDir(entry.Dir)
	if err != nil {
		return nil, err
	}
	code, err := s.compile(metered, cache)
	if err != nil {
		s.close()
		return nil, errors.Join(err, entry.Remove())
	}
	return code, entry.Commit()
}

func (s *sandbox) compile(metered []byte, cache wazero.CompilationCache) (wazero.CompiledModule, error) {
	s.cache, s.wazero = cache, wazero.NewRuntimeWithConfig(s.ctx, compile.RuntimeConfig(cache))
	// With a single worker wazero would ignore the end of the context.
	return s.wazero.CompileModule(experimental.WithCompilationWorkers(s.ctx, max(2, runtime.GOMAXPROCS(0))), metered)
}

func (s *sandbox) close() {
	// Both only release memory.
	_ = s.wazero.Close(s.ctx)
	_ = s.cache.Close(s.ctx)
}

// call calls an export, and returns its result if it has one.
func (s *sandbox) call(name string, arguments ...uint64) uint64 {
	if s.err != nil {
		return 0
	}
	function := s.instance.ExportedFunction(name)
	results, err := function.Call(s.ctx, arguments...)
	switch {
	case err != nil:
		s.err = err
	case len(results) == 0:
	case function.Definition().ResultTypes()[0] == api.ValueTypeI32:
		return uint64(api.DecodeU32(results[0]))
	default:
		return results[0]
	}
	return 0
}

// stop ends the running call, in a way that JavaScript cannot catch.
func (s *sandbox) stop(reason error) {
	s.stopped = reason
	panic(reason)
}

func (s *sandbox) tick() {
	if s.ctx.Err() != nil {
		s.stop(context.Cause(s.ctx))
	}
	if time.Now().After(s.deadline) {
		s.stop(errTimeLimit)
	}
}

// stopReason explains a failed call, with the place at which JavaScript was.
func (s *sandbox) stopReason() error {
	reason, heading := s.stopped, ""
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case errors.Is(reason, errTimeLimit):
		reason = fmt.Errorf("top-level code ran for over %s, the limit of a build; move the work into the handler", timeLimit)
		heading = "\nits last call was:" // The engine records no place in a loop without calls.
	case reason != nil:
	case s.memory.refused:
		reason = fmt.Errorf("top-level code needs over %d MiB of memory, the limit of a build; keep less data in it", memoryLimit>>20)
	default:
		trap, _, _ := strings.Cut(s.err.Error(), "\n")
		reason = fmt.Errorf("top-level code crashed the JavaScript engine (%s); look for data or calls that are nested very deeply", trap)
	}
	// The engine's frames are still in its memory. If it cannot read them, the place is left out.
	s.err, s.deadline = nil, time.Now().Add(time.Second)
	s.memory.limit += 1 << 20
	if stack := s.hookText(hookStack, undefined); stack != "" {
		return fmt.Errorf("%w%s\n%s", reason, heading, stack)
	}
	return reason
}

// memory is a linear memory that records whether it has refused to grow.
type memory struct {
	content []byte
	limit   uint64
	refused bool
}

// Allocate implements experimental.MemoryAllocator.
func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements experimental.LinearMemory.
func (m *memory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	m.content = append(m.content, make([]byte, int(size)-len(m.content))...)
	return m.content
}

// Free implements experimental.LinearMemory.
func (m *memory) Free() {}
